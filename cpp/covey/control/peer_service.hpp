// Serves jobs/peer_calls.hpp.
#pragma once

#include <map>
#include <string>
#include <tuple>

#include "covey/control/gathers.hpp"
#include "covey/control/scheduler.hpp"

namespace covey::control {

class PeerService final : public Service {
public:
    PeerService(Scheduler& scheduler, Outbox& outbox)
        : scheduler_(scheduler), outbox_(outbox), gathers_(scheduler.jobs(), outbox) {}

    void handle(const Call& call, std::uint8_t method, std::string_view body) override;
    void abandon(const Call& call) override;
    void client_left(ClientId client) override;
    void process_ended(ProcessName process) override;
    void job_ended(JobId job) override;

private:
    using Key = std::pair<ProcessName, std::string>;

    Job& running(JobId job);
    void get(const Call& call, const jobs::PeerGet& request);

    Scheduler& scheduler_;
    Outbox& outbox_;
    Gathers gathers_;
    std::map<Key, std::string> values_;
    HeldCalls<Key> getters_;
};

}  // namespace covey::control
