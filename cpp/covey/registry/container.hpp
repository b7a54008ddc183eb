// The pairs under one set of tokens, in no particular order. Most containers are small and are
// searched in turn; a large one also has a hash index of positions.
#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "covey/registry/entry.hpp"
#include "covey/registry/tokens.hpp"

namespace covey::registry {

class Container {
public:
    explicit Container(Tokens tokens);
    Container(const Container&) = delete;
    Container& operator=(const Container&) = delete;
    ~Container();

    [[nodiscard]] Tokens tokens() const { return Tokens::trusted(tokens_.key()); }
    // Any change to the container ends the life of views into these.
    [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }
    [[nodiscard]] const Entry* find(std::string_view key) const;
    Entry* find(std::string_view key);
    [[nodiscard]] ValueView get(std::string_view key) const {
        const Entry* entry = find(key);
        return entry != nullptr ? entry->value() : ValueView();
    }

    // The key must be new.
    void insert(Entry entry);
    Entry extract(Entry& entry);

private:
    struct Index;
    void rebuild_index();

    Entry tokens_;  // as its key, which keeps a short address within the container
    std::vector<Entry> entries_;
    std::unique_ptr<Index> index_;
};

}  // namespace covey::registry
