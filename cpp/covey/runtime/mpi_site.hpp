// What this node's hardware and files mean for MPI libraries' parameters.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "covey/jobs/mpi_tuning.hpp"
#include "covey/net/loop.hpp"

namespace covey::runtime {

// Why MPI libraries start in full on this node. Nothing if the start-up savings apply.
std::optional<std::string> reason_against_mpi_savings();

// The cached hwloc XML, where the savings apply. Elsewhere libraries must find their devices.
std::optional<std::string> topology_for_mpi();

// A line for stderr, if the Open MPI that the app has loaded from this folder was out of sight at
// the launch, so that the tuning overrides its site's parameters.
std::optional<std::string> tuning_warning(const jobs::Launch& launch, const jobs::App& app,
                                          const std::string& shared_memory_folder,
                                          const std::string& library_folder);

class MpiTuner {
public:
    // "NAME=value" for the ranks of the app. `shared_memory_folder` may be empty.
    std::vector<std::string> tuning(const jobs::Launch& launch, const jobs::App& app,
                                    const std::string& shared_memory_folder);

private:
    // Jobs in quick succession mostly share their files, which are then read once.
    std::string program_;
    std::vector<jobs::ParameterFile> files_;  // but for those that the program leads to
    jobs::MpiParameters parameters_;
    net::Clock::time_point read_at_;
};

}  // namespace covey::runtime
