// The order in which jobs start: first in, first out, among those that nothing holds back.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "covey/base/process_name.hpp"

namespace covey::jobs {

class Queue {
public:
    // `after` lists the unfinished jobs that it waits for. `submitter` is the job whose rank
    // submitted it, or 0. Ids give the order, so a retried job goes back to its old place.
    void add(JobId job, const std::vector<JobId>& after, bool held, JobId submitter);
    void release(JobId job);
    void remove(JobId job);
    // Frees the jobs that waited for one that succeeded. For one that did not, returns them.
    std::vector<JobId> finished(JobId job, bool succeeded);

    [[nodiscard]] std::optional<JobId> front() const;
    // If every running job may be waiting for a job that it submitted, the oldest of those that
    // are queued, or that those are to run after. `parents` are the jobs that submitted one that is
    // running.
    [[nodiscard]] std::optional<JobId> oldest_nested(const std::set<JobId>& running,
                                                     const std::set<JobId>& parents) const;
    [[nodiscard]] bool has_nested() const { return !ready_.empty() && !by_submitter_.empty(); }
    [[nodiscard]] std::vector<JobId> held() const;
    // In words for people: what keeps a job in the queue.
    [[nodiscard]] std::string_view why_waiting(JobId job) const;

private:
    struct Entry {
        std::vector<JobId> after;
        std::uint32_t dependencies = 0;  // those of them that have not finished
        JobId submitter = 0;
        bool held = false;
    };

    void admit(JobId job, const Entry& entry);
    [[nodiscard]] std::optional<JobId> ready_job_awaited_by(JobId submitter) const;

    std::unordered_map<JobId, Entry> entries_;
    std::unordered_map<JobId, std::vector<JobId>> dependents_;
    std::set<JobId> ready_;
    std::set<std::pair<JobId, JobId>> by_submitter_;
};

}  // namespace covey::jobs
