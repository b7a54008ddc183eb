// Starting one rank: finding its program, and everything between vfork and exec.
#pragma once

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "covey/os/descriptor.hpp"

namespace covey::os {

// Why a rank did not start, with the exit status that a shell would give.
struct StartError : Error {
    StartError(int exit_status, std::string sentence)
        : Error(Code::system, std::move(sentence)), status(exit_status) {}
    int status;
};

// An app's command, checked once for all of its ranks.
struct Program {
    std::string path;
    std::vector<std::string> arguments;
    std::string folder;
};

// Searches `search_path` as a shell does and then, as mpirun does, the folder. Throws StartError.
Program find_program(const std::vector<std::string>& command, const std::string& folder,
                     std::string_view search_path);

struct RankProcess {
    std::span<const std::string_view> environment;  // each followed by a NUL in memory
    std::array<int, 3> standard{};                  // its stdin, stdout and stderr
    int kept = -1;                                  // one more descriptor, under the same number
    std::span<const std::uint32_t> cpus;            // empty: unbound
    std::uint64_t open_file_limit = 0;
};

// The rank leads a new process group, with no signal blocked. The caller must have no signal
// handlers and no other threads. Throws StartError, or Error if there can be no new process.
pid_t start_rank(const Program& program, const RankProcess& process);

// A pipe whose write end is a terminal that changes no byte. Nothing if the system has none left.
std::optional<Pipe> make_terminal_pipe(std::uint16_t columns);

}  // namespace covey::os
