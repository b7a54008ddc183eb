// What MPI_Comm_spawn asks for, in either MPI family, as a job.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "covey/base/error.hpp"
#include "covey/jobs/spec.hpp"

namespace covey::jobs {

struct SpawnedApp {
    std::vector<std::string> command;
    std::uint32_t ranks = 0;
    std::vector<std::string> env;
    std::string folder;  // may be relative to the parent's; empty for the parent's own
    std::string hosts;   // "a,b:2"
};

void add_spawned_app(Spec& spec, SpawnedApp app, std::string_view parent_cwd);

// For the parent's stderr, since MPI gives the program only an error class.
std::string spawn_failure_line(const Error& error);

}  // namespace covey::jobs
