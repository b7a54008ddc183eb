#include <algorithm>

#include "covey/jobs/job_calls.hpp"
#include "covey/jobs/mpi_environment.hpp"
#include "covey/jobs/mpi_spawn.hpp"
#include "covey/jobs/peer_calls.hpp"
#include "covey/pmix/description.hpp"
#include "covey/pmix/host.hpp"
#include "covey/pmix/requests.hpp"

namespace covey::pmix {
namespace {

using abi::Status;

Status on_connected(const abi::Proc* proc, void* /*object*/, abi::Done /*done*/, void* /*token*/) {
    Host::instance().agent().post([proc = *proc] {
        Host::instance().set_active(process_name_of(proc), true);
        share_endpoints(proc);
    });
    return Status::operation_succeeded;
}

Status on_finalized(const abi::Proc* proc, void* /*object*/, abi::Done done, void* token) {
    Host::instance().agent().post([rank = process_name_of(*proc), done, token] {
        Host::instance().set_active(rank, false);
        Host::instance().agent().report_finished(
            rank, [done, token](auto... /*answer*/) { done(Status::success, token); });
    });
    return Status::success;
}

// The whole job ends, whichever ranks were named. The library prints its own notice.
Status on_abort(const abi::Proc* proc, void* /*object*/, int status, const char* /*message*/,
                abi::Proc* /*targets*/, std::size_t /*count*/, abi::Done done, void* token) {
    Host::instance().agent().post([rank = process_name_of(*proc), status, done, token] {
        Host::instance().agent().call(
            rank, ServiceId::peers, jobs::PeerMethod::abort, jobs::Abort{.returncode = status},
            [done, token](auto... /*answer*/) { done(Status::success, token); });
    });
    return Status::success;
}

void on_log(const abi::Proc* proc, const abi::Info* data, std::size_t count,
            const abi::Info* /*directives*/, std::size_t /*directive_count*/, abi::Done done,
            void* token) {
    std::string text;
    for (const char* key : {"pmix.log.stderr", "pmix.log.stdout"}) {
        text += find_text({data, count}, key);
    }
    Host::instance().agent().post([rank = process_name_of(*proc), text, done, token] {
        if (!text.empty()) Host::instance().agent().send(Print{rank, text});
        if (done != nullptr) done(Status::success, token);
    });
}

// libpmix keeps ranks' lists of files to clean up only for a host that has this function.
Status on_job_control(const abi::Proc* /*requester*/, const abi::Proc* /*targets*/,
                      std::size_t /*count*/, const abi::Info* /*directives*/,
                      std::size_t /*directive_count*/, abi::InfoDone /*done*/, void* /*token*/) {
    return Status::not_supported;
}

jobs::SpawnedApp spawned_app(const abi::App& app, Infos job_infos) {
    const auto option = [&](std::string_view key) {
        auto own = find_text({app.infos, app.info_count}, key);
        return own.empty() ? find_text(job_infos, key) : own;
    };
    jobs::SpawnedApp spawned{.command = strings_in(app.arguments),
                             .ranks = static_cast<std::uint32_t>(std::max(app.ranks, 0)),
                             .env = strings_in(app.environment),
                             .folder = find_text({app.infos, app.info_count}, "pmix.wdir"),
                             .hosts = option("pmix.host")};
    if (spawned.command.empty()) spawned.command.emplace_back();
    if (app.program != nullptr) spawned.command.front() = app.program;
    if (spawned.folder.empty() && app.folder != nullptr) spawned.folder = app.folder;
    return spawned;
}

void spawn_job(ProcessName parent, const std::vector<jobs::SpawnedApp>& apps, abi::SpawnDone done,
               void* token) {
    auto& host = Host::instance();
    const auto* launch = host.launch_of(parent.job);
    if (launch == nullptr) return done(Status::unreachable, "", token);
    const auto local =
        std::ranges::lower_bound(launch->ranks, parent.rank, {}, &jobs::LocalRank::rank);
    jobs::Submit request;
    for (const auto& app : apps) {
        jobs::add_spawned_app(request.spec, app, launch->apps.at(local->place.app).cwd);
    }
    if (auto& spawn = request.spec.spawn) {
        spawn->pmi_values.emplace_back(parent_nspace_key, jobs::mpi_job_name(launch->layout));
    }
    host.agent().call(
        parent, ServiceId::jobs, jobs::Method::submit, request,
        [parent, session = launch->layout.session_token, done, token](const Error* error,
                                                                      std::string_view body) {
            if (error != nullptr) {
                Host::instance().agent().send(Print{parent, jobs::spawn_failure_line(*error)});
                return done(Status::error, make_proc("", 0).nspace.data(), token);
            }
            const auto name = jobs::mpi_job_name(
                {.job = decode<jobs::JobRef>(body).job, .attempt = 1, .session_token = session});
            done(Status::success, make_proc(name, 0).nspace.data(), token);
        });
}

Status on_spawn(const abi::Proc* proc, const abi::Info* infos, std::size_t info_count,
                const abi::App* apps, std::size_t app_count, abi::SpawnDone done, void* token) {
    std::vector<jobs::SpawnedApp> copies;
    for (const auto& app : std::span(apps, app_count)) {
        copies.push_back(spawned_app(app, {infos, info_count}));
    }
    Host::instance().agent().post([parent = process_name_of(*proc), copies, done, token] {
        spawn_job(parent, copies, done, token);
    });
    return Status::success;
}

}  // namespace

void add_life_requests(abi::ServerModule& module) {
    module.client_connected = on_connected;
    module.client_finalized = on_finalized;
    module.abort = on_abort;
    module.spawn = on_spawn;
    module.log = on_log;
    module.job_control = on_job_control;
}

ProcessName process_name_of(const abi::Proc& proc) {
    static_assert(abi::wildcard_rank == ProcessName::any);
    return {jobs::job_of_mpi_name(proc.nspace.data()).value_or(ProcessName::invalid), proc.rank};
}

abi::Status status_of(const Error* error) {
    if (error == nullptr) return Status::success;
    switch (error->code) {
        case Code::not_found: return Status::not_found;
        case Code::timeout: return Status::timeout;
        case Code::invalid_argument: return Status::bad_parameter;
        case Code::already_exists: return Status::exists;
        case Code::not_owner: return Status::no_permissions;
        case Code::peer_failed:
        case Code::disconnected: return Status::unreachable;
        default: return Status::error;
    }
}

}  // namespace covey::pmix
