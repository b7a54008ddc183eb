// Asks a job's nodes for its ranks' stacks, and answers when all have replied or are done.
//
// Callers that come meanwhile share the answer, since a process admits one debugger at a time.
#pragma once

#include <map>
#include <set>

#include "covey/control/held_calls.hpp"
#include "covey/control/scheduler.hpp"

namespace covey::control {

class JobStacks final : public JobListener {
public:
    JobStacks(Scheduler& scheduler, HeadEffects& effects, Outbox& outbox)
        : scheduler_(scheduler), effects_(effects), outbox_(outbox) {}

    void read(const Call& call, JobId id);
    void abandon(const Call& call);
    void on(NodeId node, const wire::NodeStacks& found);
    void node_done(const Job& job, NodeId node) override;

private:
    struct Reading {
        std::uint32_t attempt = 0;
        std::set<NodeId> awaited;
        std::map<Rank, std::string> texts;
    };

    void answer_if_complete(JobId id);

    Scheduler& scheduler_;
    HeadEffects& effects_;
    Outbox& outbox_;
    std::map<JobId, Reading> readings_;
    HeldCalls<JobId> callers_;
};

}  // namespace covey::control
