#include "covey/registry/container.hpp"

#include <boost/unordered/unordered_flat_set.hpp>

#include "covey/registry/postings.hpp"

namespace covey::registry {
namespace {

constexpr std::size_t max_unindexed_keys = 12;

// Hashes and compares positions by the keys that lie there.
struct ByKey {
    using is_transparent = void;
    const std::vector<Entry>* entries;

    [[nodiscard]] std::string_view key(std::uint32_t at) const { return (*entries)[at].key(); }
    std::size_t operator()(std::string_view text) const { return hash_of(text); }
    std::size_t operator()(std::uint32_t at) const { return hash_of(key(at)); }
    bool operator()(std::uint32_t left, std::uint32_t right) const { return left == right; }
    bool operator()(std::string_view text, std::uint32_t at) const { return text == key(at); }
};

}  // namespace

struct Container::Index {
    explicit Index(const std::vector<Entry>& entries)
        : positions(entries.size(), ByKey{&entries}, ByKey{&entries}) {}

    boost::unordered_flat_set<std::uint32_t, ByKey, ByKey> positions;
};

Container::Container(Tokens tokens) : tokens_(tokens.bytes()) {}
Container::~Container() = default;

const Entry* Container::find(std::string_view key) const {
    if (index_) {
        const auto found = index_->positions.find(key);
        return found == index_->positions.end() ? nullptr : &entries_[*found];
    }
    for (const auto& entry : entries_) {
        if (entry.key() == key) return &entry;
    }
    return nullptr;
}

Entry* Container::find(std::string_view key) {
    const Entry* const found = std::as_const(*this).find(key);
    return found == nullptr ? nullptr : entries_.data() + (found - entries_.data());
}

void Container::insert(Entry entry) {
    entries_.push_back(std::move(entry));
    if (index_) {
        index_->positions.insert(static_cast<std::uint32_t>(entries_.size() - 1));
    } else if (entries_.size() > max_unindexed_keys) {
        rebuild_index();
    }
}

Entry Container::extract(Entry& entry) {
    const auto hole = static_cast<std::uint32_t>(&entry - entries_.data());
    const auto last = static_cast<std::uint32_t>(entries_.size() - 1);
    if (index_) {
        index_->positions.erase(hole);
        index_->positions.erase(last);
    }
    std::swap(entry, entries_.back());
    Entry taken = std::move(entries_.back());
    entries_.pop_back();
    if (index_ && hole != last) index_->positions.insert(hole);

    if (index_ && entries_.size() < entries_.capacity() / 8) {
        entries_.shrink_to_fit();
        rebuild_index();
    }
    return taken;
}

void Container::rebuild_index() {
    index_.reset();
    if (entries_.size() <= max_unindexed_keys) return;
    auto index = std::make_unique<Index>(entries_);
    for (std::uint32_t at = 0; at < entries_.size(); ++at) index->positions.insert(at);
    index_ = std::move(index);
}

}  // namespace covey::registry
