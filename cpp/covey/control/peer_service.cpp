#include "covey/control/peer_service.hpp"

#include "covey/registry/tokens.hpp"

namespace covey::control {
namespace {

jobs::Identity identity_of(const Job& job, Rank rank) {
    const auto& node = job.run->attempt.node_of(rank);
    return {.attempt = job.status.attempts,
            .size = static_cast<std::uint32_t>(job.status.placement.size()),
            .node_rank = job.run->node_ranks[rank],
            .place = job.status.placement[rank],
            .local_ranks = node.ranks,
            .hostname = node.name};
}

Error ended_without_put(Rank rank, std::string_view key) {
    return {
        Code::peer_failed, concat("rank ", rank, " ended without putting ", quote(key)), {rank}};
}

}  // namespace

Job& PeerService::running(JobId job) {
    Job* found = scheduler_.jobs().running(job);
    if (found == nullptr) fail(Code::not_found, "job ", job, " is not running");
    return *found;
}

void PeerService::handle(const Call& call, std::uint8_t method, std::string_view body) {
    using jobs::PeerMethod;
    if (static_cast<PeerMethod>(method) == PeerMethod::layout) {
        const Job& job = running(decode<jobs::JobRef>(body).job);
        outbox_.reply(call, encode(layout_of(job, scheduler_.cluster())));
        return;
    }
    Job& job = running(call.process.job);
    if (call.process.rank >= job.status.placement.size()) codec::malformed();
    switch (static_cast<PeerMethod>(method)) {
        case PeerMethod::identify:
            outbox_.reply(call, encode(identity_of(job, call.process.rank)));
            break;
        case PeerMethod::gather: gathers_.arrive(call, decode<jobs::Gather>(body)); break;
        case PeerMethod::get: get(call, decode<jobs::PeerGet>(body)); break;
        case PeerMethod::put: {
            const auto put = decode<jobs::PeerPut>(body);
            registry::check_name(put.key, "key");
            const Key key{call.process, put.key};
            values_[key] = put.value;
            for (const auto& [same, getter] : getters_.take(key)) outbox_.reply(getter, put.value);
            outbox_.reply(call, {});
            break;
        }
        case PeerMethod::abort: {
            const auto abort = decode<jobs::Abort>(body);
            auto& attempt = job.run->attempt;
            scheduler_.fail(job,
                            attempt.aborted(call.process.rank, abort.returncode, abort.message));
            outbox_.reply(call, {});
            break;
        }
        default: codec::malformed();
    }
}

void PeerService::get(const Call& call, const jobs::PeerGet& request) {
    const Job& job = running(request.job.value_or(call.process.job));
    if (request.rank >= job.status.placement.size()) {
        fail(Code::invalid_argument, "there is no rank ", request.rank, " in a job of ",
             counted(job.status.placement.size(), "rank"));
    }
    registry::check_name(request.key, "key");
    const Key key{{job.id(), request.rank}, request.key};
    if (const auto found = values_.find(key); found != values_.end()) {
        outbox_.reply(call, found->second);
    } else if (job.run->attempt.has_ended(request.rank)) {
        throw ended_without_put(request.rank, request.key);
    } else {
        getters_.hold(key, call);
    }
}

void PeerService::abandon(const Call& call) {
    gathers_.abandon(call);
    if (const auto key = getters_.drop(call)) {
        outbox_.refuse(call, {Code::timeout, concat("rank ", key->first.rank, " has not put ",
                                                    quote(key->second), " yet")});
    }
}

void PeerService::client_left(ClientId client) {
    gathers_.client_left(client);
    getters_.drop(client);
}

void PeerService::process_ended(ProcessName process) {
    gathers_.rank_ended(process);
    const auto from_it = [&](const Key& key) { return key.first == process; };
    for (const auto& [key, call] : getters_.take_from({process, {}}, from_it)) {
        outbox_.refuse(call, ended_without_put(process.rank, key.second));
    }
}

void PeerService::job_ended(JobId job) {
    values_.erase(values_.lower_bound({{job, 0}, {}}), values_.lower_bound({{job + 1, 0}, {}}));
}

}  // namespace covey::control
