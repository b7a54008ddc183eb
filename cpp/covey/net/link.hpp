// Links carry frames both ways, in order, and never block the loop.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "covey/net/loop.hpp"
#include "covey/os/descriptor.hpp"
#include "covey/wire/frames.hpp"

namespace covey::net {

// A link may be destroyed from inside its own handlers. Destroying it closes it.
class Link {
public:
    struct Handlers {
        // The bytes live until it returns. If it throws an Error, the link closes.
        std::function<void(std::string_view frame)> frame;
        // Called once. The reason is empty for a plain end of file.
        std::function<void(std::string_view reason)> closed;
    };

    virtual ~Link() = default;
    virtual void start(Handlers handlers) = 0;

    // What is sent in one turn of the loop leaves in one write.
    template <class Message>
    void send(const Message& message) {
        wire::append_frame(outgoing(), message);
    }
    void send_encoded(std::string_view message) { wire::append_encoded_frame(outgoing(), message); }
    [[nodiscard]] virtual std::size_t unsent_bytes() const = 0;
    // Writes what the peer has room for now, as one does before closing.
    virtual void flush() = 0;
    // Asks that what is sent may collect here for now. A link is free to write it anyway.
    virtual void hold(bool /*held*/) {}

protected:
    // The buffer to add frames to. Asking for it schedules the write.
    virtual std::string& outgoing() = 0;
};

class SocketLink : public Link {
public:
    static std::unique_ptr<SocketLink> over(Loop& loop, os::Descriptor socket);

    // Over a Unix socket: passes a descriptor, which arrives no later than the next frame sent.
    virtual void attach(os::Descriptor descriptor) = 0;
    // The oldest descriptor received. Throws if there is none.
    virtual os::Descriptor take_descriptor() = 0;
    // Frames past this size close the link; for a peer that is not trusted yet.
    virtual void limit_frames(std::size_t bytes) = 0;
};

// Two ends in one process, for roles that share it.
std::pair<std::unique_ptr<Link>, std::unique_ptr<Link>> make_memory_links(Loop& loop);

}  // namespace covey::net
