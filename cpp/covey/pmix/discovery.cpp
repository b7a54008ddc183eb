#include "covey/pmix/discovery.hpp"

#include <unistd.h>

#include <algorithm>

#include "covey/jobs/mpi_environment.hpp"
#include "covey/os/helpers.hpp"
#include "covey/os/loopback.hpp"
#include "covey/os/process.hpp"
#include "covey/os/settings.hpp"

namespace covey::pmix {
namespace {

constexpr std::size_t max_process_file_bytes = 64 * mebibyte;

// Empty if the process has gone, or may not be looked into.
std::string process_file(std::optional<pid_t> process, std::string_view name) {
    try {
        if (!process) return {};
        return os::read_file(concat("/proc/", *process, '/', name), max_process_file_bytes);
    } catch (const Error&) {
        return {};
    }
}

// Wheels rename the libraries that they carry, as in libpmix-1a2b3c4d.so.2.
// Open MPI 4, as its makers configure it, has libpmix inside a plug-in.
bool is_libpmix(std::string_view file) {
    return file.starts_with("libpmix.so") || file.starts_with("libpmix-") ||
           file == "mca_pmix_pmix3x.so";
}

bool is_open_mpi(std::string_view file) { return file.starts_with("libmpi.so.40"); }

std::optional<std::string> mapped_library(std::string_view maps, bool (*is_it)(std::string_view)) {
    for (const auto line : split(maps, '\n')) {
        const auto path = line.substr(std::min(line.find('/'), line.size()));
        const auto file = path.substr(path.rfind('/') + 1);
        if (is_it(file) && !file.ends_with(" (deleted)")) return std::string(path);
    }
    return std::nullopt;
}

// What lets the library find its parts. The rest of a rank's environment is not a server's.
bool concerns_library(std::string_view variable) {
    constexpr auto names = std::to_array<std::string_view>(
        {"LD_LIBRARY_PATH=", "HOME=", "PATH=", "HWLOC_",
         "PMIX_PREFIX=", "PMIX_INSTALL_PREFIX=", "PMIX_MCA_mca_base_component_path="});
    return std::ranges::any_of(names, [&](auto name) { return variable.starts_with(name); });
}

}  // namespace

std::optional<Caller> caller_in_handshake(std::string_view bytes) {
    // What comes first differs between versions, but each sends its namespace and then its rank.
    const auto start = bytes.find(jobs::mpi_name_prefix);
    const auto end = bytes.find('\0', start);
    if (end == std::string_view::npos || bytes.size() - end <= sizeof(Rank)) return std::nullopt;
    Caller caller{.job_name = std::string(bytes.substr(start, end - start))};
    for (const char byte : bytes.substr(end + 1, sizeof(Rank))) {
        caller.rank = (caller.rank << 8U) | static_cast<unsigned char>(byte);
    }
    return caller;
}

LibraryChoice choose_library(std::uint64_t socket_inode) {
    const auto process = os::process_holding_socket(socket_inode);
    auto environment = process_file(process, "environ");
    if (environment.empty()) environment = os::environment_block();

    LibraryChoice choice;
    std::vector<std::string> prefixes;
    for (const auto variable : split(environment, '\0')) {
        if (concerns_library(variable)) choice.environment.emplace_back(variable);
        if (variable.starts_with("VIRTUAL_ENV=") || variable.starts_with("CONDA_PREFIX=")) {
            prefixes.emplace_back(variable.substr(variable.find('=') + 1));
        }
    }
    const auto maps = process_file(process, "maps");
    if (const auto path = mapped_library(maps, is_open_mpi)) {
        choice.open_mpi_folder = path->substr(0, path->rfind('/'));
    }
    if (const auto& setting = os::settings().text("libpmix"); !setting.empty()) {
        choice.libraries = {setting};
        return choice;
    }
    if (auto own = mapped_library(maps, is_libpmix)) choice.libraries = {*own};
    const auto executable = os::helper_path("covey-pmix");
    if (const auto lib = executable.rfind("/lib/python"); lib != std::string::npos) {
        prefixes.push_back(executable.substr(0, lib));
    }
    for (const auto& prefix : prefixes) {
        for (const std::string_view folder : {"/lib/openmpi", "/lib"}) {
            auto path = concat(prefix, folder, "/libpmix.so.2");
            if (::access(path.c_str(), R_OK) == 0) choice.libraries.push_back(std::move(path));
        }
    }
    choice.libraries.emplace_back("libpmix.so.2");
    return choice;
}

}  // namespace covey::pmix
