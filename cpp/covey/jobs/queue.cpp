#include "covey/jobs/queue.hpp"

#include <algorithm>

namespace covey::jobs {

void Queue::add(JobId job, const std::vector<JobId>& after, bool held, JobId submitter) {
    for (const JobId earlier : after) dependents_[earlier].push_back(job);
    if (submitter != 0) by_submitter_.emplace(submitter, job);
    admit(job, entries_[job] = {after, static_cast<std::uint32_t>(after.size()), submitter, held});
}

void Queue::admit(JobId job, const Entry& entry) {
    if (!entry.held && entry.dependencies == 0) ready_.insert(job);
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
    by_submitter_.erase({entry.mapped().submitter, job});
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
    // The search through dependencies is only worth it once the cheap test has passed.
    const bool all_have_submitted = std::ranges::all_of(running, [&](JobId submitter) {
        const auto first = by_submitter_.lower_bound({submitter, 0});
        return parents.contains(submitter) ||
               (first != by_submitter_.end() && first->first == submitter);
    });
    if (!all_have_submitted) return std::nullopt;
    std::optional<JobId> oldest;
    for (const JobId submitter : running) {
        if (const auto awaited = ready_job_awaited_by(submitter)) {
            oldest = std::min(oldest.value_or(*awaited), *awaited);
        } else if (!parents.contains(submitter)) {
            return std::nullopt;
        }
    }
    return oldest;
}

std::optional<JobId> Queue::ready_job_awaited_by(JobId submitter) const {
    std::set<JobId> seen;
    for (auto own = by_submitter_.lower_bound({submitter, 0});
         own != by_submitter_.end() && own->first == submitter; ++own) {
        for (std::vector<JobId> unvisited{own->second}; !unvisited.empty();) {
            const JobId job = unvisited.back();
            unvisited.pop_back();
            if (ready_.contains(job)) return job;
            const auto entry = entries_.find(job);
            if (entry == entries_.end() || entry->second.held || !seen.insert(job).second) continue;
            unvisited.insert(unvisited.end(), entry->second.after.rbegin(),
                             entry->second.after.rend());
        }
    }
    return std::nullopt;
}

std::string_view Queue::why_waiting(JobId job) const {
    const auto found = entries_.find(job);
    if (found == entries_.end()) return {};
    if (found->second.held) return "held until release()";
    return found->second.dependencies > 0 ? "waits for other jobs" : "waits for slots";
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
