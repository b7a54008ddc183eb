// Accepts connections on a listening socket.
#pragma once

#include <functional>
#include <string>

#include "covey/net/loop.hpp"
#include "covey/os/descriptor.hpp"

namespace covey::net {

class Listener {
public:
    // If `accepted` throws an Error, that connection is dropped. When descriptors have been
    // lacking for a while, callers are sent `apology` and dropped; without one, they wait.
    Listener(Loop& loop, os::Descriptor socket, std::function<void(os::Descriptor)> accepted,
             std::string apology = {});

private:
    void accept();
    void turn_callers_away();

    os::Descriptor socket_;
    Watcher watcher_;
    Timer pause_;
    std::function<void(os::Descriptor)> accepted_;
    std::string apology_;
    int failures_ = 0;  // in a row
};

}  // namespace covey::net
