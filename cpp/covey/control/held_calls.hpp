// Calls that a service answers later, grouped by what they wait for.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "covey/base/call.hpp"

namespace covey::control {

template <class Key>
class HeldCalls {
public:
    void hold(const Key& key, const Call& call) {
        const Id id{call.client, call.id};
        if (calls_.try_emplace(id, key, call).second) by_key_.emplace(key, id);
    }

    [[nodiscard]] bool empty() const { return calls_.empty(); }

    // Removes and returns the calls of every key from `first` on, while `within` holds.
    template <class Within>
    std::vector<std::pair<Key, Call>> take_from(const Key& first, Within within) {
        std::vector<std::pair<Key, Call>> taken;
        for (auto at = by_key_.lower_bound({first, {}});
             at != by_key_.end() && within(at->first);) {
            taken.push_back(std::move(calls_.extract(at->second).mapped()));
            at = by_key_.erase(at);
        }
        return taken;
    }

    std::vector<std::pair<Key, Call>> take(const Key& key) {
        return take_from(key, [&](const Key& other) { return other == key; });
    }

    // Removes the call, and returns what it waited for.
    std::optional<Key> drop(const Call& call) {
        auto held = calls_.extract({call.client, call.id});
        if (!held) return std::nullopt;
        by_key_.erase({held.mapped().first, held.key()});
        return std::move(held.mapped().first);
    }

    std::vector<std::pair<Key, Call>> drop(ClientId client) {
        std::vector<std::pair<Key, Call>> dropped;
        for (auto at = calls_.lower_bound({client, 0});
             at != calls_.end() && at->first.first == client; at = calls_.erase(at)) {
            by_key_.erase({at->second.first, at->first});
            dropped.push_back(std::move(at->second));
        }
        return dropped;
    }

private:
    using Id = std::pair<ClientId, std::uint64_t>;

    std::map<Id, std::pair<Key, Call>> calls_;
    std::set<std::pair<Key, Id>> by_key_;
};

}  // namespace covey::control
