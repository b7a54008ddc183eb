// A glimpse of the registry, for people to look at. Its size does not grow with the data.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "covey/base/fields.hpp"
#include "covey/base/value.hpp"
#include "covey/registry/messages.hpp"

namespace covey::registry {

inline constexpr std::size_t digest_segments = 8;
inline constexpr std::size_t digest_containers = 12;  // shared among the segments
inline constexpr std::size_t digest_keys = 6;         // of a container, and as many tokens
inline constexpr std::size_t digest_item_bytes = 200;
// The first in order are sought among so many containers or keys, and no more.
inline constexpr std::size_t digest_candidates = 1024;
// Of segments, of one segment's containers, and of a container's keys.
inline constexpr std::size_t glance_rows = 20;

struct DigestPair {
    std::string key;
    Value value;            // None if it is described; only the start of a long text
    std::string described;  // for an array, or a value that is too long: "large list"
    COVEY_FIELDS(key, value, described)
};

struct DigestContainer {
    std::vector<std::string> tokens;
    std::uint64_t token_count = 0;
    std::vector<DigestPair> pairs;
    std::uint64_t key_count = 0;
    COVEY_FIELDS(tokens, token_count, pairs, key_count)
};

struct DigestSegment {
    std::string name;
    std::vector<DigestContainer> containers;
    std::uint64_t container_count = 0;
    COVEY_FIELDS(name, containers, container_count)
};

struct Digest {
    std::vector<DigestSegment> segments;
    std::uint64_t segment_count = 0;
    COVEY_FIELDS(segments, segment_count)
};

class Store;
// Without the runtime's own segments, at a cost that does not grow with the data. Between
// transactions only.
Digest digest_of(const Store& store);
// A closer look, taken once: it has those that truly come first, and so visits them all.
Digest glance_at(const Store& store, Scope scope, std::string_view segment, Tokens tokens);

}  // namespace covey::registry
