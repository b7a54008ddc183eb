// A session as the process of its head holds it: the head, the agent of this node, and the socket
// at which ranks and tools find them. Destroying it ends everything that it started.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "covey/net/listener.hpp"
#include "covey/runtime/agent_driver.hpp"
#include "covey/runtime/head_driver.hpp"
#include "covey/wire/session_options.hpp"

namespace covey::runtime {

class Session {
public:
    // Create it before any thread. `lifeline` is a descriptor that no child may hold, or -1.
    Session(const wire::SessionOptions& options, int lifeline);

    net::Loop& loop() { return station_.loop; }
    // Takes a client's link, whose next frame is a Hello.
    void add_client(std::unique_ptr<net::Link> link, std::function<void()> closed = {});
    // Stops every job with that signal, and then the loop.
    void stop(int signal);
    [[nodiscard]] bool over() const { return over_; }

private:
    void leave_when_all_is_sent(net::Clock::time_point deadline);

    Station station_;
    net::Timer farewell_;
    bool over_ = false;
    std::optional<AgentDriver> agent_;
    std::optional<HeadDriver> head_;
    std::optional<net::Listener> listener_;
};

// The `_head` role: serves the session that descriptor 3 asks for (wire/session_options.hpp).
int run_head();

}  // namespace covey::runtime
