// Reads Open MPI's rankfiles: lines such as "rank 0=n1 slot=1:0-2".
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace covey::mapping {

// Logical indices: of a package's cores, or of the node's CPUs.
struct CpuGroup {
    std::optional<std::uint32_t> package;
    std::vector<std::uint32_t> indices;  // empty: all
};

struct RankLine {
    std::uint32_t rank = 0;
    std::string host;
    std::string slot;  // as written, since a short range can stand for many CPUs
};

// In rank order. Mistakes throw Error(invalid_argument), naming the line.
std::vector<RankLine> parse_rankfile(std::string_view text, std::string_view file_name);

// Reads "4,6", "1:0-2", "1:*" or "0:1;1:2".
std::vector<CpuGroup> parse_slot(std::string_view slot);

}  // namespace covey::mapping
