// What a job asks of the mapper. Files have been read already, so a request can travel.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "covey/base/fields.hpp"

namespace covey::mapping {

struct AppRequest {
    std::uint32_t ranks = 1;         // 0: every slot that is free
    std::vector<std::string> hosts;  // "name" or "name:slots"
    COVEY_FIELDS(ranks, hosts)
};

// Whether a job has its nodes to itself, or takes free slots and cores beside other jobs.
enum class Tenancy : std::uint8_t { shared, alone };

struct Request {
    std::vector<AppRequest> apps;
    Tenancy tenancy = Tenancy::shared;
    std::uint32_t cpus_per_rank = 1;
    std::uint32_t gpus_per_rank = 0;
    COVEY_FIELDS(apps, tenancy, cpus_per_rank, gpus_per_rank)
};

}  // namespace covey::mapping
