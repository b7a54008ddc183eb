// Waiting for a descriptor, before a process has its loop or after the loop has ended.
#pragma once

#include <chrono>

namespace covey::os {

using Deadline = std::chrono::steady_clock::time_point;

// Whether one of poll(2)'s events, or an error, came in time. It looks at least once.
bool await_event(int descriptor, short events, Deadline deadline);
// Throws away input until its end. Whether that came in time.
bool await_end(int descriptor, Deadline deadline);

}  // namespace covey::os
