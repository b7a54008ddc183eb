// Lets subscribers sleep through a burst of writes.
//
// Waking a process costs many times what an event does. So when one writer's events are for a
// crowd, the links that would carry them are held while its writes keep coming, and each subscriber
// then takes many events for one wake-up. Events for a few subscribers are never held.
#pragma once

#include <cstdint>
#include <functional>
#include <unordered_set>
#include <vector>

#include "covey/base/call.hpp"
#include "covey/net/loop.hpp"

namespace covey::runtime {

class CrowdAlarm {
public:
    using LinkId = std::uint64_t;

    CrowdAlarm(net::Loop& loop, std::function<void(LinkId, bool held)> hold)
        : timer_(loop), hold_(std::move(hold)) {}

    // A request of the client's has been served, and has left events on these links.
    void served(ClientId client, const std::vector<LinkId>& links);

private:
    void check();

    net::Timer timer_;
    std::function<void(LinkId, bool held)> hold_;
    ClientId writer_ = 0;
    bool writer_was_heard_ = false;  // since the last check
    net::Clock::time_point crowd_seen_;
    net::Clock::time_point held_since_;
    std::unordered_set<LinkId> held_;
};

}  // namespace covey::runtime
