// Where the ranks' output goes: to a foreground job's submitter, or to the job's spool.
//
// An agent sends no more than it has been credited. A spool credits at once, so unread output never
// blocks a job. A foreground job is credited as its submitter writes, so a slow reader slows it.
// A spawned job's output counts as that of the job at the root of its family.
#pragma once

#include <deque>
#include <memory>
#include <string>
#include <unordered_map>

#include "covey/control/held_calls.hpp"
#include "covey/control/scheduler.hpp"

namespace covey::control {

inline constexpr std::size_t output_page_bytes = mebibyte;  // more than any chunk
inline constexpr std::size_t inline_output_bytes = 64 * kibibyte;
inline constexpr std::size_t recent_output_bytes = 16 * kibibyte;  // at least, if there are so many

// Where a client listens for a job's events.
struct Audience {
    ClientId client = 0;
    StreamId stream = 0;
};

class JobOutput final : public JobListener {
public:
    JobOutput(Scheduler& scheduler, HeadEffects& effects, Outbox& outbox)
        : scheduler_(scheduler), effects_(effects), outbox_(outbox) {}

    void set_foreground(JobId job, Audience audience) { foreground_[job].audience = audience; }
    // Null unless the job is in the foreground.
    [[nodiscard]] const Audience* foreground(JobId job) const;

    void on(NodeId node, const jobs::Chunk& chunk);
    void taken(const jobs::OutputTaken& taken);
    void read(const Call& call, const jobs::ReadOutput& request);
    // The last attempt's chunks, if they are few.
    std::string few_chunks(const Job& job);
    void abandon(const Call& call);
    // Returns the jobs that it had in the foreground.
    std::vector<JobId> client_left(ClientId client);

    void attempt_placed(Job& job) override;
    void attempt_ended(const Job& job) override { files_.erase(job.id()); }
    void job_resolved(const Job& job) override;

private:
    struct Owed {
        NodeId node = 0;
        wire::OutputCredit credit;
    };
    struct Foreground {
        Audience audience;
        std::deque<Owed> owed;
    };

    // Where a spool stopped taking output. The job's output_end goes on, so readers run into it.
    struct Cut {
        std::uint64_t offset = 0;
        std::string why;
    };

    void spool(Job& job, const jobs::Chunk& chunk);
    void write_files(Job& job, NodeId node, const jobs::Chunk& chunk);
    void fail_for_loss(Job& job, const Error& error);
    void answer(const Call& call, const Job& job, std::uint64_t offset);
    void wake_readers(const Job& job, std::uint64_t offset);

    Scheduler& scheduler_;
    HeadEffects& effects_;
    Outbox& outbox_;
    std::unordered_map<JobId, Foreground> foreground_;
    std::unordered_map<JobId, std::unique_ptr<OutputFiles>> files_;
    std::unordered_map<JobId, Cut> cuts_;
    HeldCalls<JobId> readers_;  // at the end of the spool
};

}  // namespace covey::control
