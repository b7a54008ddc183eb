// What a job asks of the mapper. Files have been read already, so a request can travel.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "covey/base/fields.hpp"

namespace covey::mapping {

// Four times the ranks of the largest jobs that people run from one launcher.
inline constexpr std::uint32_t max_ranks = 1U << 22U;

struct AppRequest {
    std::uint32_t ranks = 1;         // 0: every slot that is free
    std::vector<std::string> hosts;  // "name" or "name:slots"
    COVEY_FIELDS(ranks, hosts)
};

// Whether a job has its nodes to itself, or takes free slots and cores beside other jobs.
enum class Tenancy : std::uint8_t { shared, alone };

enum class Oversubscribe : std::uint8_t { unsaid, yes, no };

// One rank of a layout that the user computed.
struct GivenPlace {
    std::string node;
    std::vector<std::uint32_t> cpus;  // OS indices; empty when unbound
    std::vector<std::string> gpus;
    COVEY_FIELDS(node, cpus, gpus)
};

struct Request {
    std::vector<AppRequest> apps;
    Tenancy tenancy = Tenancy::shared;
    std::uint32_t cpus_per_rank = 1;  // slots, and as many cores
    std::uint32_t gpus_per_rank = 0;
    // As the user wrote them, such as "package:PE=2"; empty if unsaid.
    std::string map_by;
    std::string rank_by;
    std::string bind_to;
    std::uint32_t ranks_per_node = 0;  // -N; 0 if unsaid
    Oversubscribe oversubscribe = Oversubscribe::unsaid;
    bool nolocal = false;
    bool use_hwthread_cpus = false;
    std::string file_text;              // the rankfile or seq file that map_by names
    std::vector<GivenPlace> placement;  // by rank; takes the place of every policy
    COVEY_FIELDS(apps, tenancy, cpus_per_rank, gpus_per_rank, map_by, rank_by, bind_to,
                 ranks_per_node, oversubscribe, nolocal, use_hwthread_cpus, file_text, placement)
};

}  // namespace covey::mapping
