#include "covey/control/clients.hpp"

namespace covey::control {

ClientId Clients::add(const Client& client) {
    clients_.emplace(++last_client_, client);
    return last_client_;
}

ClientId Clients::proxy_of(ProcessName rank, NodeId node) {
    auto& proxy = proxies_[rank];
    if (proxy == 0) proxy = add({rank, node, true});
    return proxy;
}

std::optional<ClientId> Clients::find_proxy(ProcessName rank) const {
    const auto found = proxies_.find(rank);
    return found == proxies_.end() ? std::nullopt : std::optional(found->second);
}

Call Clients::call_from(ClientId client, std::uint64_t id, std::uint32_t lane) const {
    const auto& caller = clients_.at(client);
    return {client, id, lane, caller.process, caller.node};
}

void Clients::remove(ClientId client) {
    const auto removed = clients_.extract(client);
    if (removed && removed.mapped().through_agent) proxies_.erase(removed.mapped().process);
}

void Clients::reply(const Call& call, std::string_view body) {
    const auto found = clients_.find(call.client);
    if (found == clients_.end() || call.id == 0) return;
    if (found->second.through_agent) {
        effects_.send(call.node, wire::RankAnswer{.id = call.id, .body = body});
    } else {
        effects_.send(call.client, call.lane, wire::Reply{call.id, body});
    }
}

void Clients::refuse(const Call& call, const Error& error) {
    const auto found = clients_.find(call.client);
    if (found == clients_.end() || call.id == 0) return;
    if (found->second.through_agent) {
        effects_.send(call.node, wire::RankAnswer{.id = call.id, .error = error});
    } else {
        effects_.send(call.client, call.lane, wire::Refusal{call.id, error});
    }
}

void Clients::push(ClientId client, StreamId stream, std::string_view body) {
    effects_.send(client, 0, wire::Push{stream, body});
}

}  // namespace covey::control
