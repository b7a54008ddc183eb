// A segment's containers, and the indexes that keep a query as cheap as what it matches.
#pragma once

#include <boost/unordered/unordered_flat_set.hpp>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "covey/registry/container.hpp"
#include "covey/registry/messages.hpp"
#include "covey/registry/postings.hpp"

namespace covey::registry {

class Segment {
public:
    explicit Segment(std::string_view name) : name_(name) {}

    [[nodiscard]] const std::string& name() const { return name_; }
    [[nodiscard]] bool has_containers() const { return !containers_.empty(); }
    [[nodiscard]] bool has_keys() const { return key_count_ > 0; }
    [[nodiscard]] std::size_t size() const { return containers_.size(); }
    // Up to so many containers, in no order.
    [[nodiscard]] std::vector<const Container*> some(std::size_t limit) const;

    [[nodiscard]] Container* find(Tokens tokens) const;
    Container& create(Tokens tokens);
    void destroy(Container& emptied);

    // Keys come and go through these, for the sake of the index.
    void insert(Container& container, Entry entry);
    Entry extract(Container& container, Entry& entry);

    // The matching containers, in no order. The selector must be prepared.
    std::vector<Container*> select(const Selector& selector);

private:
    struct ByTokens {
        using is_transparent = void;
        using Held = std::unique_ptr<Container>;
        std::size_t operator()(Tokens tokens) const { return hash_of(tokens.bytes()); }
        std::size_t operator()(const Held& held) const { return (*this)(held->tokens()); }
        bool operator()(const Held& left, const Held& right) const { return left == right; }
        bool operator()(Tokens tokens, const Held& held) const {
            return tokens.bytes() == held->tokens().bytes();
        }
    };

    const Postings<Container>& by_key();

    std::string name_;
    std::size_t key_count_ = 0;
    boost::unordered_flat_set<std::unique_ptr<Container>, ByTokens, ByTokens> containers_;
    Postings<Container> by_token_;
    // As large as the data, so it is built only when a query first needs it.
    std::optional<Postings<Container>> by_key_;
};

}  // namespace covey::registry
