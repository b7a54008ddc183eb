#include <algorithm>

#include "covey/jobs/mpi_environment.hpp"
#include "covey/names/calls.hpp"
#include "covey/pmix/host.hpp"
#include "covey/pmix/requests.hpp"

namespace covey::pmix {
namespace {

using abi::Status;
using NameReply = AgentChannel::Reply;

// Open MPI joins two jobs by swapping the first-read names PORT:connect and PORT:accept. Several
// clients of one port would take each other's, so each first holds the name PORT:turn.
constexpr std::string_view connect_suffix = ":connect";
constexpr std::string_view accept_suffix = ":accept";
constexpr std::chrono::milliseconds pause_before_next_turn{10};

std::string turn_name(std::string_view name) {
    return concat(name.substr(0, name.rfind(':')), ":turn");
}

std::optional<names::Range> range_in(Infos infos) {
    const auto* value = find_value(infos, "pmix.range");
    switch (value == nullptr ? abi::Range::undefined : value->range) {
        case abi::Range::proc: return names::Range::proc;
        case abi::Range::local: return names::Range::local;
        case abi::Range::nspace: return names::Range::nspace;
        case abi::Range::session: return names::Range::session;
        case abi::Range::global: return names::Range::global;
        default: return std::nullopt;
    }
}

names::Persistence persistence_in(Infos infos) {
    const auto* value = find_value(infos, "pmix.persist");
    switch (value == nullptr ? abi::Persistence::session : value->persistence) {
        case abi::Persistence::indef: return names::Persistence::indef;
        case abi::Persistence::first_read: return names::Persistence::first_read;
        case abi::Persistence::proc: return names::Persistence::proc;
        case abi::Persistence::app: return names::Persistence::app;
        default: return names::Persistence::session;
    }
}

// Open MPI 5 sends the range `session` when the program named none, so that range is tried first
// and then any other.
template <class Request>
void call_in_range(ProcessName rank, names::Method method, Request request, const NameReply& reply,
                   std::optional<double> timeout_seconds = {}) {
    auto widen = [=](const Error* error, std::string_view body) mutable {
        const bool is_missing = error != nullptr && error->code == Code::not_found;
        if (!is_missing || request.range != names::Range::session) return reply(error, body);
        request.range.reset();
        call_in_range(rank, method, request, reply, timeout_seconds);
    };
    Host::instance().agent().call(rank, ServiceId::names, method, request, widen, timeout_seconds);
}

void publish_when_free(ProcessName rank, const names::Publish& request, const NameReply& reply) {
    const auto again = [=] { publish_when_free(rank, request, reply); };
    Host::instance().agent().call(rank, ServiceId::names, names::Method::publish, request,
                                  [=](const Error* error, std::string_view body) {
                                      if (error == nullptr || error->code != Code::already_exists)
                                          return reply(error, body);
                                      Host::instance().agent().after(pause_before_next_turn, again);
                                  });
}

// One after another, up to the first that fails.
void publish_each(ProcessName rank, std::vector<names::Publish> left, abi::Done done, void* token) {
    if (left.empty()) return done(Status::success, token);
    const auto request = std::move(left.back());
    left.pop_back();
    const auto next = [=](const Error* error, std::string_view /*body*/) {
        if (error != nullptr) return done(status_of(error), token);
        publish_each(rank, left, done, token);
    };
    const bool is_handshake = request.persistence == names::Persistence::first_read;
    if (!is_handshake || !request.name.ends_with(connect_suffix)) {
        Host::instance().agent().call(rank, ServiceId::names, names::Method::publish, request,
                                      next);
        return;
    }
    const names::Publish turn{.name = turn_name(request.name),
                              .value = rank.text(),
                              .persistence = names::Persistence::proc};
    // Even then, the server may have yet to read the last client's name.
    publish_when_free(rank, turn,
                      [=](auto... /*answer*/) { publish_when_free(rank, request, next); });
}

Status on_publish(const abi::Proc* proc, const abi::Info* items, std::size_t count, abi::Done done,
                  void* token) {
    const Infos infos(items, count);
    std::vector<names::Publish> requests;
    for (const auto& info : infos) {
        const std::string_view key = info.key.data();
        const auto& value = info.value;
        const bool is_text = value.type == abi::Type::string;
        const bool is_name = is_text || value.type == abi::Type::bytes;
        if (!is_name && key.starts_with("pmix.")) continue;  // a directive
        if (!is_name) return Status::not_supported;
        requests.push_back(
            {.name = std::string(key),
             .value = is_text ? find_text({&info, 1}, key)
                              : std::string(value.bytes.data, value.bytes.data + value.bytes.size),
             .binary = !is_text,
             .range = range_in(infos).value_or(names::Range::session),
             .persistence = persistence_in(infos)});
    }
    Host::instance().agent().post([rank = process_name_of(*proc), requests, done, token] {
        publish_each(rank, requests, done, token);
    });
    return Status::success;
}

struct Lookups {
    abi::Proc asker;
    std::vector<std::string> left;
    std::optional<names::Range> range;
    bool wait = false;
    std::optional<double> timeout_seconds;
    abi::LookupDone done = nullptr;
    void* token = nullptr;
    std::vector<names::Publication> found;
    Status failure = Status::not_found;
};

void answer_lookups(Lookups& lookups) {
    const auto* launch = Host::instance().launch_of(process_name_of(lookups.asker).job);
    std::vector<abi::Published> results;
    for (auto& found : lookups.found) {
        auto& result = results.emplace_back();
        const auto job =
            jobs::mpi_job_name({.job = found.publisher.job,
                                .attempt = 1,
                                .session_token = launch ? launch->layout.session_token : ""});
        result.publisher = make_proc(job, found.publisher.rank);
        set_text(result.key, found.name);
        result.value.type = found.binary ? abi::Type::bytes : abi::Type::string;
        if (found.binary) {
            result.value.bytes = {found.value.data(), found.value.size()};
        } else {
            result.value.string = found.value.c_str();
        }
    }
    lookups.done(results.empty() ? lookups.failure : Status::success, results.data(),
                 results.size(), lookups.token);
}

void look_up_each(Lookups lookups) {
    if (lookups.left.empty()) return answer_lookups(lookups);
    const names::Lookup request{
        .name = std::move(lookups.left.back()), .range = lookups.range, .wait = lookups.wait};
    lookups.left.pop_back();
    const auto rank = process_name_of(lookups.asker);
    auto next = [=](const Error* error, std::string_view body) mutable {
        if (request.wait && request.name.ends_with(accept_suffix)) {
            call_in_range(rank, names::Method::unpublish,
                          names::Unpublish{.name = turn_name(request.name)},
                          [](auto... /*answer*/) {});
        }
        if (error == nullptr) {
            lookups.found.push_back(decode<names::Publication>(body));
        } else {
            lookups.failure = status_of(error);
        }
        look_up_each(std::move(lookups));
    };
    call_in_range(rank, names::Method::lookup, request, next, lookups.timeout_seconds);
}

Status on_lookup(const abi::Proc* proc, char** keys, const abi::Info* items, std::size_t count,
                 abi::LookupDone done, void* token) {
    const Infos infos(items, count);
    Lookups lookups{.asker = *proc,
                    .left = strings_in(keys),
                    .range = range_in(infos),
                    .wait = find_value(infos, "pmix.wait") != nullptr,
                    .done = done,
                    .token = token};
    const auto* timeout = find_value(infos, "pmix.timeout");
    if (timeout != nullptr && timeout->integer > 0) lookups.timeout_seconds = timeout->integer;
    Host::instance().agent().post([lookups] { look_up_each(lookups); });
    return Status::success;
}

void unpublish_each(ProcessName rank, std::vector<std::string> left,
                    std::optional<names::Range> range, abi::Done done, void* token) {
    if (left.empty()) return done(Status::success, token);
    const names::Unpublish request{.name = std::move(left.back()), .range = range};
    left.pop_back();
    call_in_range(rank, names::Method::unpublish, request,
                  [=](const Error* error, std::string_view /*body*/) {
                      if (error != nullptr) return done(status_of(error), token);
                      unpublish_each(rank, left, range, done, token);
                  });
}

Status on_unpublish(const abi::Proc* proc, char** keys, const abi::Info* items, std::size_t count,
                    abi::Done done, void* token) {
    if (keys == nullptr) return Status::not_supported;  // "all of mine", which MPI never asks
    Host::instance().agent().post([rank = process_name_of(*proc), left = strings_in(keys),
                                   range = range_in({items, count}), done,
                                   token] { unpublish_each(rank, left, range, done, token); });
    return Status::success;
}

}  // namespace

void add_name_requests(abi::ServerModule& module) {
    module.publish = on_publish;
    module.lookup = on_lookup;
    module.unpublish = on_unpublish;
}

}  // namespace covey::pmix
