// `covey map`, and the report of --report-bindings.
#pragma once

#include <string>

#include "covey/jobs/status.hpp"

namespace covey::cli {

struct RunOptions;

// Prints where the ranks would run. Launches nothing and contacts no host.
int map_command(const RunOptions& options);

// One line for each rank of a job that has started.
std::string describe_bindings(const jobs::Status& status);

}  // namespace covey::cli
