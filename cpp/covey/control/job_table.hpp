// Every job of the session, by id and by name.
#pragma once

#include <deque>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>

#include "covey/control/job.hpp"

namespace covey::control {

class JobTable {
public:
    // References to jobs stay valid for the life of the table.
    Job& add(jobs::Spec spec, double wall_time);

    // These throw not_found.
    Job& at(JobId id);
    Job& newest_named(const std::string& name);
    // Null unless an attempt of that job is running.
    Job* running(JobId id);

    [[nodiscard]] std::deque<Job>& all() { return jobs_; }

private:
    std::shared_ptr<const std::string> share(std::string environment);

    // Declared first, since jobs take themselves out of it.
    std::unordered_map<std::string_view, std::weak_ptr<const std::string>> environments_;
    std::unordered_map<std::string_view, JobId> newest_;
    std::deque<Job> jobs_;
};

}  // namespace covey::control
