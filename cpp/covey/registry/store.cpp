#include "covey/registry/store.hpp"

#include <algorithm>

#include "covey/registry/selection.hpp"

namespace covey::registry {

Names Store::segment_names() const {
    Names names;
    for (const auto& [name, segment] : segments_) {
        if (segment.has_keys()) names.emplace_back(name);
    }
    return names;
}

Place Store::find(std::string_view segment, Tokens tokens) {
    const auto found = segments_.find(segment);
    return found == segments_.end() ? Place{} : Place{&found->second, found->second.find(tokens)};
}

std::size_t Store::count(std::string_view segment, const Selector& selector) {
    const auto found = segments_.find(segment);
    return found == segments_.end() ? 0 : found->second.select(selector).size();
}

std::vector<Place> Store::select(std::string_view segment, const Selector& selector) {
    std::vector<Place> places;
    const auto found = segments_.find(segment);
    if (found == segments_.end()) return places;
    for (Container* container : found->second.select(selector)) {
        places.push_back({&found->second, container});
    }
    std::sort(places.begin(), places.end(), [](Place left, Place right) {
        return left.container->tokens() < right.container->tokens();
    });
    return places;
}

std::vector<Record> Store::records(std::string_view segment, const Selector& selector) {
    std::vector<Record> records;
    for (const auto place : select(segment, selector)) {
        records.push_back({place.container->tokens(), taken_pairs(selector, *place.container)});
    }
    return records;
}

Place Store::open(std::string_view segment, Tokens tokens) {
    Place place = find(segment, tokens);
    if (place) return place;
    if (place.segment == nullptr) {
        place.segment = &segments_.try_emplace(std::string(segment), segment).first->second;
    }
    place.container = &place.segment->create(tokens);
    maybe_empty_.push_back(place);
    return place;
}

void Store::write(Place place, Entry entry) {
    journal_.push_back({place, exchange(place, std::move(entry))});
}

void Store::append(Place place, Entry& list, ValueView item, ProcessName owner) {
    Change change{place, Entry(list.key(), {}, list.owner()),
                  static_cast<std::uint32_t>(list.value().bytes().size())};
    list.append(item, owner);
    hand_over(place, list.key(), change.before.owner(), owner);
    journal_.push_back(std::move(change));
}

// Gives the entry that, exchanged in turn, undoes this.
Entry Store::exchange(Place place, Entry entry) {
    Entry* const present = place.container->find(entry.key());
    hand_over(place, entry.key(), present != nullptr ? present->owner() : no_owner, entry.owner());
    if (present == nullptr) {
        Entry nothing(entry.key());
        place.segment->insert(*place.container, std::move(entry));
        return nothing;
    }
    if (!entry.value().absent()) return std::exchange(*present, std::move(entry));
    if (place.container->entries().size() == 1) maybe_empty_.push_back(place);
    return place.segment->extract(*place.container, *present);
}

void Store::hand_over(Place place, std::string_view key, ProcessName from, ProcessName to) {
    if (from == to) return;
    if (to != no_owner) owned_[to][place].emplace(key);
    if (from == no_owner) return;
    auto& places = owned_.at(from);
    auto& keys = places.at(place);
    keys.erase(keys.find(key));
    if (keys.empty()) places.erase(place);
    if (places.empty()) owned_.erase(from);
}

void Store::commit() {
    revision_ = revision();
    end_transaction();
}

void Store::roll_back() {
    for (; !journal_.empty(); journal_.pop_back()) {
        auto& [place, before, size_before_append] = journal_.back();
        if (size_before_append == 0) {
            exchange(place, std::move(before));
        } else {
            Entry& list = *place.container->find(before.key());
            hand_over(place, before.key(), list.owner(), before.owner());
            list.undo_append(size_before_append, before.owner());
        }
    }
    end_transaction();
}

void Store::end_transaction() {
    recycle(journal_);
    std::erase_if(maybe_empty_, [](Place place) { return !place.container->entries().empty(); });
    std::sort(maybe_empty_.begin(), maybe_empty_.end());
    maybe_empty_.erase(std::unique(maybe_empty_.begin(), maybe_empty_.end()), maybe_empty_.end());
    for (const auto& [segment, container] : maybe_empty_) {
        segment->destroy(*container);
        if (!segment->has_containers()) segments_.erase(segments_.find(segment->name()));
    }
    recycle(maybe_empty_);
}

}  // namespace covey::registry
