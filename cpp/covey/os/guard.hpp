// Runs another's program, such as ssh, so that it cannot outlive this process.
//
// Such a program knows nothing of lifelines, and may hang on a dead network. So a small forked
// process, its guard, holds the lifeline and is the subreaper of all that the program starts.
#pragma once

#include <chrono>

#include "covey/os/descriptor.hpp"
#include "covey/os/process.hpp"

namespace covey::os {

struct Guard {
    pid_t pid = 0;
    // Gives one byte, the program's exit status, and ends when nothing of the program is left. A
    // byte written to it ends the program now. Closing it does so after the guard's patience.
    Descriptor lifeline;
};

// Call it while this process is small and has no threads. If the program cannot start, its stderr
// says why and its status is 127.
Guard start_guarded(const Command& command, std::chrono::milliseconds patience);

}  // namespace covey::os
