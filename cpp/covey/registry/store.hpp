// All segments, who owns which value, and the journal by which a transaction is undone.
//
// Every change is journaled until commit() or roll_back(). Until then no container or segment is
// freed, even if it is empty, so a Place stays good for a whole transaction.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "covey/registry/segment.hpp"

namespace covey::registry {

struct Place {
    Segment* segment = nullptr;
    Container* container = nullptr;

    explicit operator bool() const { return container != nullptr; }
    auto operator<=>(const Place&) const = default;
    [[nodiscard]] ValueView get(std::string_view key) const {
        return container != nullptr ? container->get(key) : ValueView();
    }
};

class Store {
public:
    struct Change {
        Place place;
        Entry before;  // always has the key; its value is absent if the key was, or for an append
        std::uint32_t size_before_append = 0;
    };
    using Possessions = std::map<Place, std::set<std::string, std::less<>>>;

    // The open transaction's revision if it has written, else the last one.
    [[nodiscard]] std::uint64_t revision() const { return revision_ + (journal_.empty() ? 0 : 1); }
    [[nodiscard]] std::uint64_t writing_revision() const { return revision_ + 1; }
    [[nodiscard]] const auto& segments() const { return segments_; }
    [[nodiscard]] Names segment_names() const;
    [[nodiscard]] Place find(std::string_view segment, Tokens tokens);
    [[nodiscard]] std::size_t count(std::string_view segment, const Selector& selector);
    // By tokens. The selector must be prepared.
    [[nodiscard]] std::vector<Place> select(std::string_view segment, const Selector& selector);
    [[nodiscard]] std::vector<Record> records(std::string_view segment, const Selector& selector);
    [[nodiscard]] bool owns_any(ProcessName owner) const { return owned_.contains(owner); }
    [[nodiscard]] const Possessions& possessions(ProcessName owner) const {
        return owned_.at(owner);
    }

    // Creates the container if need be.
    Place open(std::string_view segment, Tokens tokens);
    // An entry without a value removes its key, which must exist.
    void write(Place place, Entry entry);
    void append(Place place, Entry& list, ValueView item, ProcessName owner);

    [[nodiscard]] const std::vector<Change>& journal() const { return journal_; }
    void commit();
    void roll_back();

private:
    Entry exchange(Place place, Entry entry);
    void hand_over(Place place, std::string_view key, ProcessName from, ProcessName to);
    void end_transaction();

    std::uint64_t revision_ = 0;
    std::map<std::string, Segment, std::less<>> segments_;
    std::map<ProcessName, Possessions> owned_;
    std::vector<Change> journal_;
    std::vector<Place> maybe_empty_;
};

// Empties a buffer that is used again and again, without keeping the memory of its largest use.
template <class Buffer>
void recycle(Buffer& buffer) {
    buffer.clear();
    if (buffer.capacity() * sizeof(buffer[0]) > 256 * kibibyte) buffer.shrink_to_fit();
}

}  // namespace covey::registry
