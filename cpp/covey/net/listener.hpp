// Accepts connections on a listening socket.
#pragma once

#include <functional>

#include "covey/net/loop.hpp"
#include "covey/os/descriptor.hpp"

namespace covey::net {

class Listener {
public:
    // If `accepted` throws an Error, that connection is dropped.
    Listener(Loop& loop, os::Descriptor socket, std::function<void(os::Descriptor)> accepted);

private:
    void accept();

    os::Descriptor socket_;
    Watcher watcher_;
    Timer pause_;
    std::function<void(os::Descriptor)> accepted_;
};

}  // namespace covey::net
