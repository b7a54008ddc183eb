// PMI-1 for the ranks of one job on one node.
//
// A rank sends one request and waits for its reply. Keys that ranks put are stored here, and
// cross to the job's other nodes at the next barrier, as one arrival for the whole node. Names,
// spawns and aborts become calls to the head, whose answers the driver hands to answered().
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "covey/base/call.hpp"
#include "covey/base/limits.hpp"
#include "covey/jobs/launch.hpp"

namespace covey::jobs {

// One request. The longest is a spawn, whose arguments the system limits to less than this.
inline constexpr std::size_t max_pmi_request_bytes = 4 * mebibyte;

class PmiServer {
public:
    // None of these calls the server back before it returns.
    class Effects {
    public:
        virtual ~Effects() = default;
        virtual void reply(Rank rank, std::string_view line) = 0;
        virtual void call(Rank rank, ServiceId service, std::uint8_t method,
                          std::string_view body) = 0;
        virtual void began(Rank rank) = 0;
        virtual void finished(Rank rank) = 0;
        virtual void print(Rank rank, std::string_view text) = 0;
        // The path of this node's hwloc XML, if MPI should use it.
        virtual std::optional<std::string> topology_file() = 0;
    };

    PmiServer(std::shared_ptr<const Launch> launch, std::string store_name, Effects& effects);

    // Bytes from a local rank, cut anywhere. Throws Error(system) if they are not PMI-1.
    void receive(Rank rank, std::string_view bytes);
    // The answer to the rank's call; `error` is null on success.
    void answered(Rank rank, const Error* error, std::string_view body);
    // A local rank has exited, so no barrier can complete.
    void rank_ended();

private:
    enum class Awaits : std::uint8_t { nothing, peers, gather, publish, lookup, unpublish, spawn };
    struct Client {
        std::uint32_t app = 0;
        Awaits awaits = Awaits::nothing;
        bool reads_escapes = false;
        std::string unread;
        std::unique_ptr<Spec> spawn;  // while more of its apps are to come
    };
    using Pairs = std::vector<std::pair<std::string, std::string>>;

    void handle(Rank rank, std::string_view line);
    bool handle_question(Rank rank, std::string_view command, std::string_view line);
    bool handle_name(Rank rank, std::string_view command, std::string_view line);
    void handle_spawn(Rank rank, std::string_view block);
    void init(Rank rank, std::string_view line);
    void put(Rank rank, std::string_view line);
    void get(Rank rank, const std::string& key);
    void abort(Rank rank, std::string_view line);
    void enter_barrier(Rank rank);
    void leave_barrier(bool complete);
    void gathered(const Error* error, std::string_view body);
    void looked_up(Rank rank, std::string_view body);
    template <class Method, class Request>
    void call(Rank rank, Awaits awaits, ServiceId service, Method method, const Request& request);

    std::shared_ptr<const Launch> launch_;
    std::string store_name_;
    Effects& effects_;
    std::unordered_map<Rank, Client> clients_;
    std::unordered_map<std::string, std::string> store_;
    Pairs unshared_;  // put since the last barrier
    std::vector<Rank> in_barrier_;
    bool rank_has_ended_ = false;
};

}  // namespace covey::jobs
