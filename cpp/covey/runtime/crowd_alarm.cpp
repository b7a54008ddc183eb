#include "covey/runtime/crowd_alarm.hpp"

#include <utility>

namespace covey::runtime {
namespace {

constexpr std::size_t smallest_crowd = 5;
// A crowd that is busy reading comes back one by one, so it is remembered for this long.
constexpr std::chrono::milliseconds crowd_memory{20};
constexpr std::chrono::microseconds end_of_burst{100};
constexpr std::chrono::milliseconds longest_hold{2};

}  // namespace

void CrowdAlarm::served(ClientId client, const std::vector<LinkId>& links) {
    if (client == writer_) writer_was_heard_ = true;
    if (links.empty()) return;
    const auto now = net::Clock::now();
    if (links.size() >= smallest_crowd) {
        writer_ = client;
        crowd_seen_ = now;
    } else if (client != writer_ || now > crowd_seen_ + crowd_memory) {
        return;
    }
    if (held_.empty()) {
        held_since_ = now;
        writer_was_heard_ = false;
        timer_.after(end_of_burst, [this] { check(); });
    }
    for (const LinkId link : links) {
        if (held_.insert(link).second) hold_(link, true);
    }
}

void CrowdAlarm::check() {
    if (std::exchange(writer_was_heard_, false) && net::Clock::now() < held_since_ + longest_hold) {
        timer_.after(end_of_burst, [this] { check(); });
        return;
    }
    for (const LinkId link : std::exchange(held_, {})) hold_(link, false);
}

}  // namespace covey::runtime
