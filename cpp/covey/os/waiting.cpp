#include "covey/os/waiting.hpp"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>

#include "covey/base/limits.hpp"

namespace covey::os {

bool await_event(int descriptor, short events, Deadline deadline) {
    using std::chrono::milliseconds;
    for (pollfd wanted{descriptor, events, 0};;) {
        const auto left = std::chrono::ceil<milliseconds>(deadline - Deadline::clock::now());
        const auto span = std::clamp<milliseconds::rep>(left.count(), 0, INT_MAX);
        if (::poll(&wanted, 1, static_cast<int>(span)) > 0) return true;
        if (span == 0) return false;
    }
}

bool await_end(int descriptor, Deadline deadline) {
    std::array<char, 16 * kibibyte> discarded;
    while (await_event(descriptor, POLLIN, deadline)) {
        const auto size = ::read(descriptor, discarded.data(), discarded.size());
        if (size == 0 || (size < 0 && errno != EAGAIN && errno != EINTR)) return true;
        if (Deadline::clock::now() > deadline) break;
    }
    return false;
}

}  // namespace covey::os
