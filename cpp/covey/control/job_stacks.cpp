#include "covey/control/job_stacks.hpp"

namespace covey::control {

void JobStacks::read(const Call& call, JobId id) {
    const Job& job = scheduler_.jobs().at(id);
    if (!job.run) {
        outbox_.reply(call, encode(std::vector<jobs::Stack>{}));
        return;
    }
    callers_.hold(id, call);
    const auto [reading, is_new] = readings_.try_emplace(id, Reading{job.status.attempts});
    if (!is_new) return;
    for (const auto& [node, share] : job.run->attempt.nodes()) {
        wire::ReadStacks request{id, job.status.attempts};
        for (const Rank rank : share.ranks) {
            const auto pid = job.status.ranks[rank].pid;
            if (pid != 0 && !job.run->attempt.has_ended(rank)) {
                request.ranks.push_back({.rank = rank, .pid = pid});
            }
        }
        if (request.ranks.empty()) continue;
        reading->second.awaited.insert(node);
        effects_.send(node, request);
    }
    answer_if_complete(id);
}

void JobStacks::abandon(const Call& call) {
    if (callers_.drop(call)) {
        outbox_.refuse(call, {Code::timeout, "the ranks' stacks were not read in time"});
    }
}

void JobStacks::on(NodeId node, const wire::NodeStacks& found) {
    const auto reading = readings_.find(found.job);
    if (reading == readings_.end() || reading->second.attempt != found.attempt) return;
    for (const auto& stack : found.ranks) reading->second.texts[stack.rank] = stack.text;
    reading->second.awaited.erase(node);
    answer_if_complete(found.job);
}

void JobStacks::node_done(const Job& job, NodeId node) {
    on(node, {job.id(), job.status.attempts});
}

void JobStacks::answer_if_complete(JobId id) {
    if (!readings_.at(id).awaited.empty()) return;
    auto texts = std::move(readings_.extract(id).mapped().texts);
    const Job& job = scheduler_.jobs().at(id);
    std::vector<jobs::Stack> stacks;
    for (Rank rank = 0; const auto& status : job.status.ranks) {
        auto text = std::move(texts[rank]);
        if (status.returncode) {
            text = concat("It has exited with status ", *status.returncode, ".\n");
        } else if (text.empty()) {
            text = job.run->attempt.has_ended(rank) ? "It is gone.\n" : "It is being started.\n";
        }
        stacks.push_back({rank, job.run->attempt.node_of(rank).name, status.pid, std::move(text)});
        ++rank;
    }
    const auto body = encode(stacks);
    for (const auto& [same, call] : callers_.take(id)) outbox_.reply(call, body);
}

}  // namespace covey::control
