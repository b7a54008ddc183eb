// Who the head's clients are, and the way back to each.
//
// Most are connected processes. An agent that calls for a rank is a client as well, one for each
// rank, whose answers go back over the agent's link.
#pragma once

#include <cstdint>
#include <optional>
#include <unordered_map>

#include "covey/base/call.hpp"
#include "covey/control/head_effects.hpp"

namespace covey::control {

class Clients final : public Outbox {
public:
    struct Client {
        ProcessName process;
        NodeId node = 0;
        bool through_agent = false;
    };

    explicit Clients(HeadEffects& effects) : effects_(effects) {}

    ClientId add(const Client& client);
    ProcessName new_tool() { return {next_tool_++, 0}; }
    // The client that stands for a rank in its agent's calls, made on first use.
    ClientId proxy_of(ProcessName rank, NodeId node);
    [[nodiscard]] std::optional<ClientId> find_proxy(ProcessName rank) const;
    [[nodiscard]] Call call_from(ClientId client, std::uint64_t id, std::uint32_t lane) const;
    [[nodiscard]] ProcessName process_of(ClientId client) const {
        return clients_.at(client).process;
    }
    void remove(ClientId client);

    void reply(const Call& call, std::string_view body) override;
    void refuse(const Call& call, const Error& error) override;
    void push(ClientId client, StreamId stream, std::string_view body) override;

private:
    HeadEffects& effects_;
    std::unordered_map<ClientId, Client> clients_;
    std::unordered_map<ProcessName, ClientId> proxies_;
    ClientId last_client_ = 0;
    JobId next_tool_ = first_tool_job;
};

}  // namespace covey::control
