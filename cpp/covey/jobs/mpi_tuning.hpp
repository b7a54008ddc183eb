// Parameters that covey gives MPI libraries unless the user or the site has spoken.
//
// A variable outranks a library's parameter files, so covey has to read those files to keep from
// overriding them. This part says which to read, and what follows from their text.
#pragma once

#include <array>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "covey/jobs/launch.hpp"

namespace covey::jobs {

// They stop libraries from probing for, and hooking memory on behalf of, absent hardware.
inline constexpr auto mpi_start_up_savings = std::to_array<std::string_view>({
    "OMPI_MCA_pml=^ucx",
    "OMPI_MCA_mtl=^psm,psm2,ofi",
    "OMPI_MCA_btl=^ofi,uct,openib,usnic",
    "OMPI_MCA_osc=^ucx",
    "UCX_MEM_EVENTS=no",
});

// A job's folder for Open MPI's shared memory begins so.
inline constexpr std::string_view shared_memory_folder_prefix = "/dev/shm/covey-";

struct ParameterFile {
    std::string path;
    bool users_own = false;

    bool operator==(const ParameterFile&) const = default;
};

// The files that an MPI library started as this app might read. Most do not exist.
// `library_folders` are those where it may lie that the app's variables do not show.
std::vector<ParameterFile> mpi_parameter_files(
    const Launch& launch, const App& app, const std::vector<std::string>& library_folders = {});

struct TuningNeeds {
    bool start_up_savings = false;
    std::string shared_memory_folder;  // empty: none
};

class MpiParameters {
public:
    void add_file(const ParameterFile& file, std::string_view text);
    // "NAME=value" for the ranks of the app.
    [[nodiscard]] std::vector<std::string> tuning(const Launch& launch, const App& app,
                                                  const TuningNeeds& needs) const;

private:
    struct Parameter {
        bool chosen = false;                // anything but a site's list of exclusions
        std::vector<std::string> excluded;  // components, by every site file
    };
    std::map<std::string, Parameter, std::less<>> by_variable_;
};

}  // namespace covey::jobs
