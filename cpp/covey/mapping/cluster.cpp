#include "covey/mapping/cluster.hpp"

#include <algorithm>
#include <unordered_map>

#include "covey/base/error.hpp"
#include "covey/mapping/draft.hpp"

namespace covey::mapping {
namespace {

struct Outcome {
    std::optional<Placement> placement;
    std::string shortfall;

    Placement or_throw() && {
        if (!placement) throw Error(Code::mapping, std::move(shortfall));
        return std::move(*placement);
    }
};

// Numbers the ranks of each node, and gives them its free GPUs in that order.
Placement finish(Draft& draft) {
    const auto layout = draft.policy.layout;
    if (draft.binding == Binding::share && layout != Layout::cpu_list &&
        layout != Layout::rankfile) {
        share_cpus(draft);
    }
    const auto gpus_each = draft.request.gpus_per_rank;
    std::unordered_map<NodeId, std::vector<std::string>> gpus;
    std::vector<std::uint32_t> numbered(draft.claims.size());
    Placement placement;
    placement.reserve(draft.seats.size());
    for (auto& seat : draft.seats) {
        auto& place = placement.emplace_back(std::move(seat.place));
        place.local_rank = numbered[place.node]++;
        if (gpus_each == 0 || !place.gpus.empty()) continue;
        if (place.local_rank == 0) gpus[place.node] = draft.free_gpus(place.node);
        const auto first =
            gpus[place.node].begin() + (std::ptrdiff_t{place.local_rank} * gpus_each);
        place.gpus.assign(first, first + gpus_each);
    }
    return placement;
}

// The terms to try, from the best result to the last resort.
std::vector<Terms> terms_for(const Inventory& inventory, const Request& request,
                             const Policy& policy, bool idle) {
    const Terms plain{.idle = idle, .oversubscribe = policy.oversubscribe == Oversubscribe::yes};
    std::vector<Terms> tries{plain};
    if (policy.binding == Binding::share && policy.layout == Layout::slot && !plain.oversubscribe) {
        tries.insert(tries.begin(), Terms{.idle = idle, .within_cores = true});
    }
    if (policy.width > 1) tries.emplace_back(plain).straddle = true;
    if (request.tenancy == Tenancy::alone && policy.oversubscribe == Oversubscribe::unsaid &&
        inventory.hosts.front().implied) {
        tries.push_back({.idle = idle, .straddle = true, .oversubscribe = true});
    }
    return tries;
}

Outcome first_that_fits(const Inventory& inventory, const Request& request, const Policy& policy,
                        const std::vector<Terms>& tries) {
    Outcome outcome;
    for (const auto terms : tries) {
        Draft draft(inventory, request, policy, terms);
        if (policy.lists_ranks() ? seat_listed_ranks(draft) : deal_ranks(draft)) {
            return {.placement = finish(draft)};
        }
        outcome.shortfall = std::move(draft.shortfall);
    }
    return outcome;
}

void record_usage(Inventory& inventory, const Request& request, const Placement& placement) {
    for (const auto& place : placement) {
        auto& holdings = inventory.holdings[place.node];
        inventory.nodes[place.node].slots_in_use += request.cpus_per_rank;
        ++holdings.ranks;
        if (!place.cpus.empty())
            holdings.threads.resize(inventory.hardware_of(place.node).cpus.size());
        for (const auto cpu : place.cpus)
            ++holdings.threads[inventory.position_of(place.node, cpu)];
        for (const auto& gpu : place.gpus) {
            if (std::ranges::find(holdings.gpus, gpu) == holdings.gpus.end()) {
                holdings.gpus.push_back(gpu);
            }
        }
    }
}

}  // namespace

Inventory::Inventory(std::vector<Host> listed, std::vector<Hardware> described)
    : hosts(std::move(listed)), kinds(std::move(described)), index(hosts), holdings(hosts.size()) {
    if (hosts.empty() || (kinds.size() != 1 && kinds.size() != hosts.size()) ||
        !std::ranges::all_of(kinds, is_sound)) {
        fail(Code::system, "a node's description of its processors is damaged");
    }
    for (const auto& kind : kinds) {
        auto& positions = positions_.emplace_back(std::ranges::max(kind.cpus) + 1, no_position);
        for (std::uint32_t at = 0; at < kind.cpus.size(); ++at) positions[kind.cpus[at]] = at;
    }
    for (NodeId node = 0; node < hosts.size(); ++node) {
        const auto& host = hosts[node];
        auto slots = host.slots.value_or(hardware_of(node).cores.size());
        if (host.max_slots != 0) slots = std::min(slots, host.max_slots);
        nodes.push_back(
            {.name = host.name, .slots = slots, .max_slots = host.max_slots, .local = host.local});
    }
}

std::uint32_t Inventory::position_of(NodeId node, std::uint32_t cpu) const {
    const auto& positions = positions_[kind_of(node)];
    return cpu < positions.size() ? positions[cpu] : no_position;
}

Cluster::Cluster(std::vector<Host> hosts, std::vector<Hardware> hardware)
    : inventory_(std::make_unique<Inventory>(std::move(hosts), std::move(hardware))) {}
Cluster::Cluster(Cluster&& other) noexcept = default;
Cluster& Cluster::operator=(Cluster&& other) noexcept = default;
Cluster::~Cluster() = default;

const std::vector<Node>& Cluster::nodes() const { return inventory_->nodes; }

const Hardware& Cluster::hardware(NodeId node) const { return inventory_->hardware_of(node); }

Placement Cluster::plan(const Request& request) const {
    const auto policy = parse_policy(request);
    const auto tries = terms_for(*inventory_, request, policy, true);
    return first_that_fits(*inventory_, request, policy, tries).or_throw();
}

void Cluster::check(const Request& request) const { static_cast<void>(plan(request)); }

std::optional<Placement> Cluster::take(const Request& request) {
    const auto policy = parse_policy(request);
    const auto tries = terms_for(*inventory_, request, policy, false);
    std::optional<Placement> placement;
    try {
        placement = first_that_fits(*inventory_, request, policy, tries).placement;
    } catch (const Error&) {
        // Other jobs pushed it onto a node that lacks what it names, so it waits for one that has
        // it.
        check(request);
    }
    if (placement) record_usage(*inventory_, request, *placement);
    return placement;
}

Placement Cluster::force(const Request& request) {
    const auto policy = parse_policy(request);
    auto tries = terms_for(*inventory_, request, policy, false);
    tries.push_back({.oversubscribe = true, .unbound = true});
    auto placement = first_that_fits(*inventory_, request, policy, tries).or_throw();
    record_usage(*inventory_, request, placement);
    return placement;
}

void Cluster::release(const Request& request, const Placement& placement) {
    for (const auto& place : placement) {
        auto& holdings = inventory_->holdings[place.node];
        inventory_->nodes[place.node].slots_in_use -= request.cpus_per_rank;
        --holdings.ranks;
        for (const auto cpu : place.cpus)
            --holdings.threads[inventory_->position_of(place.node, cpu)];
        for (const auto& gpu : place.gpus) std::erase(holdings.gpus, gpu);
    }
}

bool Cluster::oversubscribed(NodeId node) const {
    return inventory_->holdings[node].ranks > hardware(node).cores.size();
}

void Cluster::lose(NodeId node) { inventory_->nodes[node].lost = true; }

}  // namespace covey::mapping
