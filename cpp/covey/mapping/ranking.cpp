// Puts one app's seats in rank order.
#include <algorithm>
#include <array>

#include "covey/mapping/draft.hpp"

namespace covey::mapping {
namespace {

// Three numbers to sort by, and last the seat's own index.
using SortKey = std::array<std::uint32_t, 4>;

std::vector<SortKey> sort_keys(const Draft& draft, std::size_t first) {
    std::vector<SortKey> keys;
    keys.reserve(draft.seats.size() - first);
    std::uint32_t on_node = 0;
    std::vector<std::uint32_t> on_object;
    for (auto index = static_cast<std::uint32_t>(first); index < draft.seats.size(); ++index) {
        const auto& seat = draft.seats[index];
        const auto node = seat.place.node;
        const Objects objects(draft.inventory.hardware_of(node), draft.policy.rank_level);
        if (index == first || node != draft.seats[index - 1].place.node) {
            on_node = 0;
            on_object.assign(objects.size() + 1, 0);
        }
        const auto order = draft.claims[node].order;
        const auto object = objects.index_at(seat.position);
        const auto turn = on_object[object]++;
        switch (draft.policy.ranking) {
            case Ranking::slot: keys.push_back({order, 0, 0, index}); break;
            case Ranking::node: keys.push_back({on_node++, order, 0, index}); break;
            case Ranking::fill: keys.push_back({order, object, 0, index}); break;
            case Ranking::span: keys.push_back({turn, order, object, index}); break;
            case Ranking::turns: keys.push_back({order, turn, object, index}); break;
        }
    }
    return keys;
}

}  // namespace

void rank_seats(Draft& draft, std::size_t first) {
    auto keys = sort_keys(draft, first);
    if (std::ranges::is_sorted(keys)) return;
    std::ranges::sort(keys);
    std::vector<Seat> ranked;
    ranked.reserve(keys.size());
    for (const auto& key : keys) ranked.push_back(std::move(draft.seats[key.back()]));
    std::ranges::move(ranked, draft.seats.begin() + static_cast<std::ptrdiff_t>(first));
}

}  // namespace covey::mapping
