#include "covey/runtime/mpi_site.hpp"

#include <unistd.h>

#include "covey/base/limits.hpp"
#include "covey/jobs/mpi_environment.hpp"
#include "covey/os/descriptor.hpp"
#include "covey/os/machine.hpp"
#include "covey/os/mpi_hardware.hpp"
#include "covey/os/settings.hpp"

namespace covey::runtime {
namespace {

constexpr std::size_t max_parameter_file_bytes = 4 * mebibyte;
constexpr std::chrono::milliseconds parameter_files_stay_fresh{20};

}  // namespace

std::optional<std::string> reason_against_mpi_savings() {
    if (!os::settings().flag("mpi_tuning")) return "the setting mpi_tuning is false";
    static const auto hardware = os::special_mpi_hardware();
    if (hardware) return "this node has " + *hardware;
    return std::nullopt;
}

std::optional<std::string> topology_for_mpi() {
    try {
        return reason_against_mpi_savings() ? std::nullopt : os::topology_xml_path();
    } catch (const Error&) {
        return std::nullopt;  // and the library discovers the machine itself
    }
}

std::vector<std::string> MpiTuner::tuning(const jobs::Launch& launch, const jobs::App& app,
                                          const std::string& shared_memory_folder) {
    auto files = jobs::mpi_parameter_files(launch, app);
    const auto now = net::Clock::now();
    if (files != files_ || now - read_at_ > parameter_files_stay_fresh) {
        files_ = std::move(files);
        read_at_ = now;
        parameters_ = {};
        for (const auto& file : files_) {
            // Asking first is cheaper than an exception for each file that is absent.
            if (::access(file.path.c_str(), R_OK) != 0) continue;
            try {
                parameters_.add_file(file, os::read_file(file.path, max_parameter_file_bytes));
            } catch (const Error&) {
                continue;  // nor can the library read it
            }
        }
    }
    const auto gpus = jobs::app_variable(launch, app, "CUDA_VISIBLE_DEVICES").value_or("");
    const bool has_gpus = !gpus.empty() && gpus != "-1";
    return parameters_.tuning(launch, app,
                              {.start_up_savings = !has_gpus && !reason_against_mpi_savings(),
                               .shared_memory_folder = shared_memory_folder});
}

}  // namespace covey::runtime
