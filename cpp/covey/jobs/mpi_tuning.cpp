#include "covey/jobs/mpi_tuning.hpp"

#include <algorithm>

#include "covey/base/text.hpp"
#include "covey/jobs/mpi_environment.hpp"

namespace covey::jobs {
namespace {

constexpr std::string_view mca_prefix = "OMPI_MCA_";

// Open MPI 5 also knows the first as btl_sm_backing_directory.
constexpr auto shared_memory_variables = std::to_array<std::string_view>({
    "OMPI_MCA_btl_vader_backing_directory",
    "OMPI_MCA_osc_sm_backing_directory",
    "OMPI_MCA_osc_rdma_backing_directory",
});

// A line is "name = value", or "--mca name value" in a file of options.
std::pair<std::string_view, std::string_view> parameter_in_line(std::string_view line) {
    line = trim(line.substr(0, line.find('#')));
    if (line.starts_with('-')) line = trim(line.substr(std::min(line.find(' '), line.size())));
    const auto name = line.substr(0, line.find_first_of("= \t"));
    auto value = trim(line.substr(name.size()));
    if (value.starts_with('=')) value = trim(value.substr(1));
    return {name, value};
}

template <class Item>
void add_once(std::vector<Item>& items, Item item) {
    if (std::ranges::find(items, item) == items.end()) items.push_back(std::move(item));
}

}  // namespace

std::vector<ParameterFile> mpi_parameter_files(const Launch& launch, const App& app,
                                               const std::vector<std::string>& library_folders) {
    std::vector<ParameterFile> files;
    const auto value = [&](std::string_view name) {
        return app_variable(launch, app, name).value_or("");
    };
    const auto add = [&](std::string_view start, std::string_view rest, bool users_own) {
        if (start.empty()) return;
        const auto base = start.starts_with('/') ? std::string() : app.cwd + '/';
        add_once(files, {concat(base, start, rest), users_own});
    };
    add(value("HOME"), "/.openmpi/mca-params.conf", true);
    add(value("HOME"), "/ucx.conf", true);
    add(value("UCX_CONFIG_DIR"), "/ucx.conf", true);
    for (const std::string_view list :
         {"mca_base_param_files", "mca_param_files", "mca_base_param_file_prefix",
          "mca_base_envar_file_prefix"}) {
        for (const auto paths : split(value(concat(mca_prefix, list)), ',')) {
            for (const auto path : split(paths, ':')) add(path, "", true);
        }
    }
    add("/etc/ucx", "/ucx.conf", false);
    add("/etc/openmpi", "/openmpi-mca-params.conf", false);
    add(value("OPAL_SYSCONFDIR"), "/openmpi-mca-params.conf", false);
    add(value("MPI_SYSCONFIG"), "/openmpi-mca-params.conf", false);

    // Which library a command will load is unknown, so every installation in sight is heard.
    const auto add_prefix = [&](std::string_view prefix) {
        add(prefix, "/etc/openmpi-mca-params.conf", false);
    };
    const auto parent = [](std::string_view path) {
        path = path.substr(0, path.find_last_not_of('/') + 1);
        return path.substr(0, path.find('/') == std::string_view::npos ? 0 : path.rfind('/'));
    };
    add_prefix(value("OPAL_PREFIX"));
    if (!app.command.empty()) add_prefix(parent(parent(app.command.front())));
    for (const std::string_view list : {"PATH", "LD_LIBRARY_PATH"}) {
        for (const auto folder : split(value(list), ':')) add_prefix(parent(folder));
    }
    for (const auto& folder : library_folders) add_prefix(parent(folder));
    return files;
}

void MpiParameters::add_file(const ParameterFile& file, std::string_view text) {
    for (const auto line : split(text, '\n')) {
        const auto [name, value] = parameter_in_line(line);
        if (name.empty()) continue;
        const bool is_variable = name.starts_with("UCX_") || name.starts_with(mca_prefix);
        auto& parameter = by_variable_[concat(is_variable ? "" : mca_prefix, name)];
        if (file.users_own || !value.starts_with('^')) {
            parameter.chosen = true;
            continue;
        }
        for (const auto component : split(value.substr(1), ',')) {
            add_once(parameter.excluded, std::string(trim(component)));
        }
    }
}

std::vector<std::string> MpiParameters::tuning(const Launch& launch, const App& app,
                                               const TuningNeeds& needs) const {
    const auto is_chosen = [&](std::string_view name) {
        const auto given = app_variable(launch, app, name);
        const auto found = by_variable_.find(name);
        // A folder of covey's was inherited from the job that started this one.
        return (given && !given->starts_with(shared_memory_folder_prefix)) ||
               (found != by_variable_.end() && found->second.chosen);
    };
    std::vector<std::string> variables;
    if (launch.oversubscribed && !is_chosen("OMPI_MCA_mpi_yield_when_idle")) {
        variables.emplace_back("OMPI_MCA_mpi_yield_when_idle=1");
    }
    if (!needs.shared_memory_folder.empty() && !is_chosen("OMPI_MCA_btl_sm_backing_directory")) {
        for (const auto name : shared_memory_variables) {
            if (!is_chosen(name))
                variables.push_back(concat(name, '=', needs.shared_memory_folder));
        }
    }
    // Whoever chose one transport may rely on the others, as pml=cm does on an mtl.
    const bool transport_is_chosen = is_chosen("OMPI_MCA_pml") || is_chosen("OMPI_MCA_mtl");
    for (const auto saving : mpi_start_up_savings) {
        const auto name = saving.substr(0, saving.find('='));
        if (!needs.start_up_savings || is_chosen(name)) continue;
        if (transport_is_chosen && (name == "OMPI_MCA_pml" || name == "OMPI_MCA_mtl")) continue;
        auto& variable = variables.emplace_back(saving);
        const auto site = by_variable_.find(name);
        if (site == by_variable_.end()) continue;
        const auto ours = split(saving.substr(name.size() + 2), ',');
        for (const auto& component : site->second.excluded) {
            if (std::ranges::find(ours, component) == ours.end()) variable += ',' + component;
        }
    }
    return variables;
}

}  // namespace covey::jobs
