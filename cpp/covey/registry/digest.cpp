#include "covey/registry/digest.hpp"

#include <algorithm>
#include <limits>

#include "covey/base/text.hpp"
#include "covey/registry/service.hpp"
#include "covey/registry/store.hpp"

namespace covey::registry {
namespace {

struct DigestDetail {
    std::size_t keys = digest_keys;
    std::size_t candidates = digest_candidates;
};

// Never cut in the middle of a UTF-8 character.
std::string start_of(std::string_view text) {
    auto size = std::min(text.size(), digest_item_bytes);
    while (size > 0 && size < text.size() && (static_cast<unsigned char>(text[size]) >> 6U) == 2) {
        --size;
    }
    return std::string(text.substr(0, size));
}

template <class Item, class Order>
void keep_first(std::vector<const Item*>& items, std::size_t count, Order order) {
    const auto kept = std::min(count, items.size());
    std::partial_sort(
        items.begin(), items.begin() + static_cast<std::ptrdiff_t>(kept), items.end(),
        [&](const Item* left, const Item* right) { return order(*left) < order(*right); });
    items.resize(kept);
}

DigestPair digest_pair(const Entry& entry) {
    DigestPair pair{.key = start_of(entry.key())};
    const auto value = entry.value();
    if (value.type() == ValueType::text) {
        pair.value = start_of(value.text());
    } else if (value.type() == ValueType::array) {
        std::vector<std::string> lengths;
        for (const auto length : value.array().shape) lengths.push_back(concat(length));
        pair.described = concat("array[", join(lengths, ", "), "]");
    } else if (value.bytes().size() > digest_item_bytes) {
        pair.described = concat("large ", type_name(value.type()));
    } else {
        pair.value = Value(value);
    }
    return pair;
}

DigestContainer digest_container(const Container& container, DigestDetail detail) {
    const auto tokens = container.tokens().list();
    const auto& entries = container.entries();
    DigestContainer digest{.token_count = tokens.size(), .key_count = entries.size()};
    for (std::size_t at = 0; at < std::min(tokens.size(), digest_keys); ++at) {
        digest.tokens.push_back(start_of(tokens[at]));
    }
    std::vector<const Entry*> shown(std::min(entries.size(), detail.candidates));
    for (std::size_t at = 0; at < shown.size(); ++at) shown[at] = &entries[at];
    keep_first(shown, detail.keys, [](const Entry& entry) { return entry.key(); });
    for (const Entry* entry : shown) digest.pairs.push_back(digest_pair(*entry));
    return digest;
}

DigestSegment digest_segment(const Segment& segment, std::size_t containers,
                             DigestDetail detail = {}) {
    DigestSegment digest{.name = start_of(segment.name()), .container_count = segment.size()};
    auto shown = segment.some(detail.candidates);
    keep_first(shown, containers, [](const Container& container) { return container.tokens(); });
    for (const Container* each : shown)
        digest.containers.push_back(digest_container(*each, detail));
    return digest;
}

}  // namespace

Digest digest_of(const Store& store) {
    const auto& all = store.segments();
    Digest digest{.segment_count = all.size() - all.count(nodes_segment) - all.count(jobs_segment)};
    std::vector<const Segment*> shown;
    for (const auto& [name, segment] : all) {
        if (shown.size() == digest_segments) break;
        if (name != nodes_segment && name != jobs_segment) shown.push_back(&segment);
    }
    // The small ones go first, so that what they leave of their share goes to the large ones.
    std::ranges::sort(shown, {}, [](const Segment* segment) {
        return std::pair(segment->size(), std::string_view(segment->name()));
    });
    auto room = digest_containers;
    for (auto left = shown.size(); const Segment* segment : shown) {
        room -=
            digest.segments.emplace_back(digest_segment(*segment, room / left--)).containers.size();
    }
    std::ranges::sort(digest.segments, {}, &DigestSegment::name);
    return digest;
}

Digest glance_at(const Store& store, Scope scope, std::string_view segment, Tokens tokens) {
    constexpr DigestDetail detail{glance_rows, std::numeric_limits<std::size_t>::max()};
    const auto& all = store.segments();
    Digest digest{.segment_count = all.size()};
    if (scope == Scope::registry) {
        for (auto at = all.begin(); at != all.end() && digest.segments.size() < glance_rows; ++at) {
            digest.segments.push_back(digest_segment(at->second, 1, detail));
        }
        return digest;
    }
    const auto found = all.find(segment);
    if (found == all.end()) return digest;
    if (scope == Scope::segment) {
        digest.segments.push_back(digest_segment(found->second, glance_rows, detail));
    } else if (const Container* container = found->second.find(tokens)) {
        digest.segments.push_back({start_of(segment), {digest_container(*container, detail)}, 1});
    }
    return digest;
}

}  // namespace covey::registry
