#include "covey/jobs/pmi_server.hpp"

#include <algorithm>

#include "covey/base/codec.hpp"
#include "covey/jobs/job_calls.hpp"
#include "covey/jobs/mpi_spawn.hpp"
#include "covey/jobs/peer_calls.hpp"
#include "covey/jobs/pmi_text.hpp"
#include "covey/names/calls.hpp"

namespace covey::jobs {
namespace {

constexpr std::string_view pmi_spawn_end = "\nendcmd\n";
// MPI_MAX_PORT_NAME, less the NUL. Clients that read no escapes cut a longer value without a word.
constexpr std::size_t max_older_port_bytes = 255;

// Clients split replies at spaces.
std::string pmi_refusal(std::string_view command, std::string_view why) {
    auto words = printable(why.substr(0, max_pmi_reply_value_bytes / 4));
    std::ranges::replace_if(words, [](char c) { return c == ' ' || c == '=' || c == '\\'; }, '_');
    return concat("cmd=", command, " rc=1 msg=", words, '\n');
}

std::string pmi_result(std::string_view command, const Error* error) {
    if (error != nullptr) return pmi_refusal(command, error->message);
    return concat("cmd=", command, " rc=0\n");
}

}  // namespace

PmiServer::PmiServer(std::shared_ptr<const Launch> launch, std::string store_name, Effects& effects)
    : launch_(std::move(launch)), store_name_(std::move(store_name)), effects_(effects) {
    for (const auto& local : launch_->ranks) clients_[local.rank].app = local.place.app;
    if (launch_->spawn) {
        store_.insert(launch_->spawn->pmi_values.begin(), launch_->spawn->pmi_values.end());
    }
    if (auto mapping = pmi_process_mapping(launch_->layout); !mapping.empty()) {
        store_["PMI_process_mapping"] = std::move(mapping);
    }
}

void PmiServer::receive(Rank rank, std::string_view bytes) {
    auto& unread = clients_.at(rank).unread;
    unread += bytes;
    std::string_view rest = unread;
    for (;;) {
        const bool is_spawn = rest.starts_with("mcmd=spawn\n");
        const auto ending = is_spawn ? pmi_spawn_end : "\n";
        const auto end = rest.find(ending);
        if (end == std::string_view::npos) break;
        if (is_spawn) {
            handle_spawn(rank, rest.substr(0, end));
        } else if (end > 0) {
            handle(rank, rest.substr(0, end));
        }
        rest.remove_prefix(end + ending.size());
    }
    if (rest.size() > max_pmi_request_bytes) {
        fail(Code::system, "a request is past the limit of ", max_pmi_request_bytes, " bytes");
    }
    unread.erase(0, unread.size() - rest.size());
}

template <class Method, class Request>
void PmiServer::call(Rank rank, Awaits awaits, ServiceId service, Method method,
                     const Request& request) {
    clients_.at(rank).awaits = awaits;
    effects_.call(rank, service, static_cast<std::uint8_t>(method), encode(request));
}

void PmiServer::handle(Rank rank, std::string_view line) {
    const auto command = line.substr(0, line.find(' '));
    if (command == "cmd=abort") {
        abort(rank, line);
    } else if (clients_.at(rank).awaits != Awaits::nothing) {
        fail(Code::system, "two of its processes use one connection at once");
    } else if (command == "cmd=init") {
        init(rank, line);
    } else if (command == "cmd=put") {
        put(rank, line);
    } else if (command == "cmd=barrier_in") {
        enter_barrier(rank);
    } else if (command == "cmd=finalize") {
        effects_.finished(rank);
        effects_.reply(rank, "cmd=finalize_ack rc=0\n");
    } else if (!handle_question(rank, command, line) && !handle_name(rank, command, line)) {
        fail(Code::system, "there is no request ", quote(command));
    }
}

bool PmiServer::handle_question(Rank rank, std::string_view command, std::string_view line) {
    if (command == "cmd=get") {
        get(rank, std::string(pmi_field(line, "key")));
    } else if (command == "cmd=get_maxes") {
        effects_.reply(rank, "cmd=maxes rc=0 kvsname_max=256 keylen_max=64 vallen_max=1024\n");
    } else if (command == "cmd=get_appnum") {
        effects_.reply(rank, concat("cmd=appnum rc=0 appnum=", clients_.at(rank).app, '\n'));
    } else if (command == "cmd=get_my_kvsname") {
        effects_.reply(rank, concat("cmd=my_kvsname rc=0 kvsname=", store_name_, '\n'));
    } else if (command == "cmd=get_universe_size") {
        const auto size = std::max(launch_->layout.universe_size, launch_->layout.size);
        effects_.reply(rank, concat("cmd=universe_size rc=0 size=", size, '\n'));
    } else {
        return false;
    }
    return true;
}

bool PmiServer::handle_name(Rank rank, std::string_view command, std::string_view line) {
    const std::string name(pmi_field(line, "service", "port"));
    if (command == "cmd=publish_name") {
        call(rank, Awaits::publish, ServiceId::names, names::Method::publish,
             names::Publish{.name = name, .value = std::string(pmi_field(line, "port"))});
    } else if (command == "cmd=lookup_name") {
        call(rank, Awaits::lookup, ServiceId::names, names::Method::lookup,
             names::Lookup{.name = name});
    } else if (command == "cmd=unpublish_name") {
        call(rank, Awaits::unpublish, ServiceId::names, names::Method::unpublish,
             names::Unpublish{.name = name});
    } else {
        return false;
    }
    return true;
}

void PmiServer::handle_spawn(Rank rank, std::string_view block) {
    auto& client = clients_.at(rank);
    if (!client.spawn) client.spawn = std::make_unique<Spec>();
    if (!add_pmi_spawn_block(*client.spawn, block, launch_->apps.at(client.app).cwd)) return;
    call(rank, Awaits::spawn, ServiceId::jobs, Method::submit,
         Submit{.spec = std::move(*client.spawn)});
    client.spawn.reset();
}

void PmiServer::init(Rank rank, std::string_view line) {
    const auto version = pmi_field(line, "pmi_version", "pmi_subversion");
    if (version != "1") fail(Code::system, "it asks for version ", quote(version), " of PMI");
    effects_.began(rank);
    effects_.reply(rank, "cmd=response_to_init rc=0 pmi_version=1 pmi_subversion=1\n");
}

void PmiServer::put(Rank rank, std::string_view line) {
    const std::string key(pmi_field(line, "key", "value"));
    const auto& value = store_[key] = pmi_field(line, "value");
    if (launch_->layout.nodes.size() > 1) unshared_.emplace_back(key, value);
    effects_.reply(rank, "cmd=put_result rc=0\n");
}

void PmiServer::get(Rank rank, const std::string& key) {
    if (key == "PMI_hwloc_xmlfile") {
        // The versions that ask for this key are those that undo backslashes.
        clients_.at(rank).reads_escapes = true;
        const auto path = store_.contains(key) ? std::nullopt : effects_.topology_file();
        if (path && path->find_first_of(" \n\\") == std::string::npos) store_[key] = *path;
    }
    const auto found = store_.find(key);
    effects_.reply(rank, found == store_.end()
                             ? pmi_refusal("get_result", "no such key")
                             : concat("cmd=get_result rc=0 value=", found->second, '\n'));
}

void PmiServer::abort(Rank rank, std::string_view line) {
    // The library has printed its message itself.
    const auto code = parse_number<std::int32_t>(pmi_field(line, "exitcode", "message"));
    call(rank, Awaits::nothing, ServiceId::peers, PeerMethod::abort,
         Abort{.returncode = code.value_or(1)});
}

void PmiServer::enter_barrier(Rank rank) {
    clients_.at(rank).awaits = Awaits::peers;
    in_barrier_.push_back(rank);
    if (rank_has_ended_) {
        leave_barrier(false);
    } else if (in_barrier_.size() == launch_->layout.size) {
        leave_barrier(true);
    } else if (in_barrier_.size() == clients_.size()) {
        const auto data = encode(std::exchange(unshared_, {}));
        call(rank, Awaits::gather, ServiceId::peers, PeerMethod::gather,
             Gather{.channel = "pmi", .for_node = true, .data = data});
    }
}

void PmiServer::leave_barrier(bool complete) {
    const auto line =
        complete ? "cmd=barrier_out rc=0\n" : pmi_refusal("barrier_out", "a rank has ended");
    for (const Rank rank : std::exchange(in_barrier_, {})) {
        clients_.at(rank).awaits = Awaits::nothing;
        effects_.reply(rank, line);
    }
}

void PmiServer::gathered(const Error* error, std::string_view body) {
    if (error == nullptr) {
        for (const auto data : decode<Gathered>(body).data) {
            for (auto& [key, value] : decode<Pairs>(data)) store_[key] = std::move(value);
        }
    }
    leave_barrier(error == nullptr);
}

void PmiServer::looked_up(Rank rank, std::string_view body) {
    const auto found = decode<names::Publication>(body);
    const bool escapes = clients_.at(rank).reads_escapes;
    std::string port;
    bool fits = true;
    for (const char c : found.value) {
        if (escapes && (c == ' ' || c == '\\')) port += '\\';
        fits = fits && c != '\n' && c != '\0' && (escapes || c != ' ');
        port += c;
    }
    const auto limit = escapes ? max_pmi_reply_value_bytes : max_older_port_bytes;
    if (fits && port.size() <= limit) {
        effects_.reply(rank, concat("cmd=lookup_result rc=0 port=", port, '\n'));
        return;
    }
    effects_.print(rank, concat("covey: the value of ", quote(found.name),
                                " cannot reach this MPI library, which takes one word of at most ",
                                limit, " bytes\n"));
    effects_.reply(rank, pmi_refusal("lookup_result", "the value is not a port name"));
}

void PmiServer::answered(Rank rank, const Error* error, std::string_view body) {
    switch (std::exchange(clients_.at(rank).awaits, Awaits::nothing)) {
        case Awaits::nothing:
        case Awaits::peers: break;
        case Awaits::gather: gathered(error, body); break;
        case Awaits::publish: effects_.reply(rank, pmi_result("publish_result", error)); break;
        case Awaits::unpublish: effects_.reply(rank, pmi_result("unpublish_result", error)); break;
        case Awaits::lookup:
            if (error == nullptr) {
                looked_up(rank, body);
            } else {
                effects_.reply(rank, pmi_result("lookup_result", error));
            }
            break;
        case Awaits::spawn:
            if (error != nullptr) effects_.print(rank, spawn_failure_line(*error));
            effects_.reply(rank, pmi_result("spawn_result", error));
            break;
    }
}

void PmiServer::rank_ended() {
    rank_has_ended_ = true;
    leave_barrier(false);
}

}  // namespace covey::jobs
