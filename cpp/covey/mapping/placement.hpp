// Where each rank of a job runs.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "covey/base/fields.hpp"
#include "covey/base/process_name.hpp"

namespace covey::mapping {

struct Place {
    std::uint32_t app = 0;
    NodeId node = 0;
    std::uint32_t local_rank = 0;
    std::vector<std::uint32_t> cpus;  // sorted OS indices; empty when unbound
    std::vector<std::string> gpus;
    COVEY_FIELDS(app, node, local_rank, cpus, gpus)
};

using Placement = std::vector<Place>;  // by rank

}  // namespace covey::mapping
