// What the agent learns from a new PMIx connection, without any libpmix of its own.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "covey/base/limits.hpp"
#include "covey/base/process_name.hpp"

namespace covey::pmix {

// A client's first message is about a hundred bytes.
inline constexpr std::size_t max_handshake_bytes = 4 * kibibyte;

struct Caller {
    std::string job_name;
    Rank rank = 0;
};

// Who sent these first bytes. Nothing if they do not say, or do not yet.
std::optional<Caller> caller_in_handshake(std::string_view bytes);

// How to start a host that suits a rank.
struct LibraryChoice {
    std::vector<std::string> libraries;  // best first
    std::vector<std::string> environment;
    std::optional<std::string> open_mpi_folder;  // of the libmpi that the rank has loaded
};

// For the rank that holds the socket with this inode.
LibraryChoice choose_library(std::uint64_t socket_inode);

}  // namespace covey::pmix
