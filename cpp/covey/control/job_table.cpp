#include "covey/control/job_table.hpp"

#include "covey/base/error.hpp"

namespace covey::control {

Job& JobTable::add(jobs::Spec spec, double wall_time) {
    Job& job = jobs_.emplace_back();
    auto& status = job.status;
    status.id = static_cast<JobId>(jobs_.size());
    status.command = spec.apps.front().command;
    const auto& program = status.command.front();
    status.name = spec.name.empty() ? program.substr(program.rfind('/') + 1) : spec.name;
    status.submitted = wall_time;

    std::uint32_t size = 0;
    bool size_known = true;
    for (const auto& app : spec.mapping.apps) {
        size += app.ranks;
        size_known = size_known && app.ranks != 0;
    }
    if (size_known) status.size = size;

    newest_[status.name] = status.id;
    job.environment = share(std::exchange(spec.environment, {}));
    job.spec = std::make_unique<jobs::Spec>(std::move(spec));
    return job;
}

std::shared_ptr<const std::string> JobTable::share(std::string environment) {
    if (const auto known = environments_.find(environment); known != environments_.end()) {
        return known->second.lock();
    }
    const std::shared_ptr<const std::string> shared(new std::string(std::move(environment)),
                                                    [this](const std::string* unused) {
                                                        environments_.erase(*unused);
                                                        delete unused;
                                                    });
    environments_.emplace(*shared, shared);
    return shared;
}

Job& JobTable::at(JobId id) {
    if (id == 0 || id > jobs_.size()) fail(Code::not_found, "this session has no job ", id);
    return jobs_[id - 1];
}

Job& JobTable::newest_named(const std::string& name) {
    const auto found = newest_.find(name);
    if (found == newest_.end())
        fail(Code::not_found, "this session has no job named ", quote(name));
    return at(found->second);
}

Job* JobTable::running(JobId id) {
    return id != 0 && id <= jobs_.size() && jobs_[id - 1].run ? &jobs_[id - 1] : nullptr;
}

}  // namespace covey::control
