// Barriers that also gather data: the one collective behind PMI, PMIx and covey.init().
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "covey/control/held_calls.hpp"
#include "covey/control/job_table.hpp"
#include "covey/jobs/peer_calls.hpp"

namespace covey::control {

class Gathers {
public:
    Gathers(JobTable& jobs, Outbox& outbox) : jobs_(jobs), outbox_(outbox) {}

    void arrive(const Call& call, const jobs::Gather& gather);
    void abandon(const Call& call);
    void client_left(ClientId client);
    void rank_ended(ProcessName rank);

private:
    using Group = std::vector<ProcessName>;  // sorted; a whole job has only its wildcard
    using Key = std::pair<std::string, Group>;
    struct Arrival {
        Call call;
        Group members;  // those it stands for, sorted
        std::string data;
    };
    struct Meeting {
        std::size_t absent = 0;
        std::map<ProcessName, Arrival> arrivals;  // by first member
    };

    std::size_t count_members(const Group& group);
    Group members_on(NodeId node, const Group& group);
    Group members_missing(const Group& group, const Meeting& meeting);
    void withdraw(const Key& key, const Call& call);
    void complete(const Key& key, const Meeting& meeting);

    JobTable& jobs_;
    Outbox& outbox_;
    std::map<Key, Meeting> meetings_;
    HeldCalls<Key> calls_;
    std::uint64_t last_serial_ = 0;
};

}  // namespace covey::control
