#include "covey/jobs/queue.hpp"

#include <algorithm>

namespace covey::jobs {

void Queue::add(JobId job, const std::vector<JobId>& after, bool held, JobId submitter) {
    for (const JobId earlier : after) dependents_[earlier].push_back(job);
    admit(job, entries_[job] = {static_cast<std::uint32_t>(after.size()), submitter, held});
}

void Queue::admit(JobId job, const Entry& entry) {
    if (entry.held || entry.dependencies > 0) return;
    ready_.insert(job);
    if (entry.submitter != 0) ready_by_submitter_.emplace(entry.submitter, job);
}

void Queue::release(JobId job) {
    const auto found = entries_.find(job);
    if (found == entries_.end()) return;
    found->second.held = false;
    admit(job, found->second);
}

void Queue::remove(JobId job) {
    const auto entry = entries_.extract(job);
    if (!entry) return;
    ready_.erase(job);
    ready_by_submitter_.erase({entry.mapped().submitter, job});
}

std::vector<JobId> Queue::finished(JobId job, bool succeeded) {
    std::vector<JobId> doomed;
    const auto waiting = dependents_.extract(job);
    if (!waiting) return doomed;
    for (const JobId later : waiting.mapped()) {
        const auto found = entries_.find(later);
        if (found == entries_.end()) continue;
        if (succeeded) {
            --found->second.dependencies;
            admit(later, found->second);
        } else {
            remove(later);
            doomed.push_back(later);
        }
    }
    return doomed;
}

std::optional<JobId> Queue::front() const {
    return ready_.empty() ? std::nullopt : std::optional(*ready_.begin());
}

std::optional<JobId> Queue::oldest_nested(const std::set<JobId>& running,
                                          const std::set<JobId>& parents) const {
    std::optional<JobId> oldest;
    for (const JobId submitter : running) {
        const auto first = ready_by_submitter_.lower_bound({submitter, 0});
        if (first != ready_by_submitter_.end() && first->first == submitter) {
            oldest = std::min(oldest.value_or(first->second), first->second);
        } else if (!parents.contains(submitter)) {
            return std::nullopt;
        }
    }
    return oldest;
}

std::vector<JobId> Queue::held() const {
    std::vector<JobId> jobs;
    for (const auto& [job, entry] : entries_) {
        if (entry.held) jobs.push_back(job);
    }
    std::ranges::sort(jobs);
    return jobs;
}

}  // namespace covey::jobs
