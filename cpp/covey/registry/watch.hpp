// A subscription or a trigger, and those who listen to it.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "covey/registry/messages.hpp"

namespace covey::registry {

// What those who share a name must agree on.
struct Definition {
    std::string_view segment;
    std::optional<EventFilter> filter;  // of a subscription
    WatchId after = 0;
    std::optional<Condition> condition;  // of a trigger
    Tokens tokens;
    COVEY_FIELDS(segment, filter, after, condition, tokens)
};

struct Watch;

struct Watcher {
    // A notice among those of the open transaction.
    struct Parcel {
        std::size_t offset = 0;
        std::size_t size = 0;
        std::uint64_t revision = 0;
        bool costs_credit = true;
    };

    ClientId client = 0;
    StreamId stream = 0;
    ProcessName process;
    bool wants_existing = false;
    std::uint64_t notice_credit = default_unread_limit;
    std::int64_t byte_credit = max_unread_bytes;  // one large notice may overdraw it
    std::uint64_t last_revision = 0;
    Watch* watch = nullptr;
    bool leaving = false;  // once the open transaction commits
    std::vector<Parcel> staged;
};

struct Watch {
    WatchId id = 0;
    std::string name;
    std::string encoded;  // the definition, which points into it
    Definition definition;
    std::vector<Watcher*> watchers;
    bool ended = false;    // by the open transaction
    bool indexed = false;  // writes reach it: it has begun, and is not a one-shot that has fired

    // Of a subscription: what it last made of a container, so that it is asked once a command.
    std::uint64_t judged_at = 0;
    bool matched = false;

    // Of a trigger.
    bool due = false;             // to be evaluated when the open transaction commits
    bool held = false;            // the condition, when last evaluated
    std::string only_firing;      // of a named one-shot, for those who join later
    std::set<WatchId> followers;  // subscriptions that begin when it fires
};

}  // namespace covey::registry
