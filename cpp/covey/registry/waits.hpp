// Calls that are held until a key exists or has a given value.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "covey/registry/postings.hpp"
#include "covey/registry/store.hpp"

namespace covey::registry {

// Where waits and triggers are filed.
inline std::uint64_t hash_of_key(std::string_view segment, Tokens tokens, std::string_view key) {
    return hash_of(hash_of(hash_of(segment), tokens.bytes()), key);
}

class Waits {
public:
    Waits(Store& store, Outbox& outbox) : store_(store), outbox_(outbox) {}

    // Answers at once if it can.
    void begin(const Call& call, std::string_view segment, Tokens tokens, const Wait& wait);
    // Answers those whom the store's journal satisfies.
    void settle();
    void abandon(const Call& call);
    void client_left(ClientId client);

private:
    struct Held {
        Call call;
        std::string segment;
        std::string tokens;
        std::string key;
        std::optional<Value> equals;
        bool due = false;

        [[nodiscard]] std::uint64_t hash() const {
            return hash_of_key(segment, Tokens::trusted(tokens), key);
        }
    };
    using Table = std::map<std::pair<ClientId, std::uint64_t>, Held>;

    bool answer(const Held& held);
    Table::iterator forget(Table::iterator position);

    Store& store_;
    Outbox& outbox_;
    Table held_;
    Postings<Held> by_key_;
};

}  // namespace covey::registry
