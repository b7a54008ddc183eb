#include "covey/jobs/mpi_spawn.hpp"

#include "covey/base/text.hpp"

namespace covey::jobs {

void add_spawned_app(Spec& spec, SpawnedApp app, std::string_view parent_cwd) {
    if (!spec.spawn) spec.spawn.emplace();
    if (app.ranks == 0) return;  // which the mapper would read as every free slot
    auto& request = spec.mapping.apps.emplace_back();
    request.ranks = app.ranks;
    for (const auto host : split(app.hosts, ',')) {
        if (!trim(host).empty()) request.hosts.emplace_back(trim(host));
    }
    if (!app.folder.empty() && !app.folder.starts_with('/')) {
        app.folder = concat(parent_cwd, '/', app.folder);
    }
    spec.apps.push_back(
        {.command = std::move(app.command), .env = std::move(app.env), .cwd = app.folder});
}

std::string spawn_failure_line(const Error& error) {
    return concat("covey: cannot spawn: ", error.message, '\n');
}

}  // namespace covey::jobs
