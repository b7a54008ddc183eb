// What ranks are doing, for when a job hangs.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "covey/base/fields.hpp"
#include "covey/base/process_name.hpp"

namespace covey::jobs {

struct Stack {
    Rank rank = 0;
    std::string node;
    std::int32_t pid = 0;  // 0 until the rank has started
    std::string text;      // free of process ids and addresses, so that equal stacks are equal
    COVEY_FIELDS(rank, node, pid, text)
};

// What a process that has called init() writes to whoever connects to its stack socket.
struct OwnStacks {
    std::string text;
    bool python_has_ended = false;  // so only a debugger can tell where it is
    COVEY_FIELDS(text, python_has_ended)
};

// Those sockets are named "RANK.PID", and lie beside the job's folder, which is the ranks' own.
inline std::string stack_socket_folder(const std::string& job_folder) {
    return job_folder + ".stacks";
}

// For a terminal: ranks with equal stacks together, and the rarest stack last.
std::string group_stacks(const std::vector<Stack>& stacks);

}  // namespace covey::jobs
