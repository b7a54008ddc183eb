// Stands in for ssh and an agent, for simulated.py. It starts no process: it tells the head
// what an agent would while its ranks exchange their addresses, pass a barrier and exit.
#include <unistd.h>

#include <string>

#include "covey/jobs/peer_calls.hpp"
#include "covey/os/descriptor.hpp"
#include "covey/wire/agent_messages.hpp"
#include "covey/wire/node_messages.hpp"

namespace {

using namespace covey;

constexpr std::uint32_t simulated_cores = 128;
constexpr std::size_t bytes_per_rank = 64;
constexpr std::uint64_t exchange_call = 1;
constexpr std::uint64_t barrier_call = 2;

class SimulatedAgent {
public:
    void serve() {
        outgoing_ = wire::Announcement{"simulated", wire::own_version()}.line();
        for (char byte = 0; byte != '\n' && ::read(STDIN_FILENO, &byte, 1) == 1;) continue;
        wire::FrameReader frames;
        for (bool assigned = false; os::write_all(STDOUT_FILENO, outgoing_) == 0;) {
            outgoing_.clear();
            const auto room = frames.space();
            const auto size = ::read(STDIN_FILENO, room.data(), room.size());
            if (size <= 0) return;
            frames.commit(static_cast<std::size_t>(size));
            while (const auto frame = frames.next()) {
                if (std::exchange(assigned, true)) {
                    std::visit([this](const auto& news) { on(news); },
                               decode<wire::ToNode>(*frame));
                } else {
                    on(decode<wire::Assignment>(*frame));
                }
            }
        }
    }

private:
    void on(const wire::Assignment& assignment) {
        wire::Ready ready{assignment.nodes.at(0).first, {.packages = {{0, simulated_cores}}}};
        for (std::uint32_t cpu = 0; cpu < simulated_cores; ++cpu) {
            ready.hardware.cpus.push_back(cpu);
            ready.hardware.cores.push_back({cpu, cpu + 1});
        }
        wire::append_frame(outgoing_, ready);
    }
    void on(const wire::Heartbeat& beat) { wire::append_frame(outgoing_, wire::FromNode{beat}); }
    void on(const wire::Parcel& parcel) { parcel_ = parcel.bytes; }
    void on(const wire::Carried& carried) {
        const auto shared = std::string_view(parcel_).substr(parcel_.size() - carried.parcel_bytes);
        const auto frame = concat(carried.bytes, shared);
        std::visit([this](const auto& message) { on(message); }, decode<wire::ToAgent>(frame));
    }
    void on(const wire::Port& wanted) { send(wire::Port{wanted.job, 1}); }
    void on(const jobs::Launch& launch) {
        launch_ = launch;
        send(wire::Started{job(), std::vector<std::int32_t>(launch.ranks.size(), 1)});
        send(wire::MpiBegan{job()});
        std::string addresses;
        for (const auto& local : launch.ranks) {
            addresses +=
                concat(local.rank, std::string(bytes_per_rank, ' ')).substr(0, bytes_per_rank);
        }
        gather(exchange_call, addresses);
    }
    void on(const wire::RankAnswer& answer) {
        if (answer.error) throw Error(*answer.error);
        if (answer.id == barrier_call) {
            finish();
            return;
        }
        std::size_t total = 0;
        for (const auto piece : decode<jobs::Gathered>(answer.body).data) total += piece.size();
        if (total != bytes_per_rank * launch_.layout.size) codec::malformed();
        gather(barrier_call, {});
    }
    void on(const auto& /*nothing_to_simulate*/) {}

    void gather(std::uint64_t id, std::string_view data) {
        const auto body = encode(jobs::Gather{.channel = "fence", .for_node = true, .data = data});
        send(wire::RankCall{id,
                            {job(), launch_.ranks.front().rank},
                            ServiceId::peers,
                            static_cast<std::uint8_t>(jobs::PeerMethod::gather),
                            body});
    }

    void finish() {
        for (const auto& local : launch_.ranks) {
            send(jobs::Chunk{job(), local.rank, jobs::Stream::out});
            send(jobs::Chunk{job(), local.rank, jobs::Stream::err});
            send(jobs::RankExit{.job = job(), .rank = local.rank, .began_mpi = true});
        }
        send(wire::NodeDone{job()});
    }

    void send(const wire::FromAgent& message) {
        const auto frame = encode(message);
        wire::append_frame(outgoing_, wire::FromNode{wire::Carried{wire::agent_channel, frame}});
    }
    [[nodiscard]] JobId job() const { return launch_.layout.job; }

    std::string outgoing_;
    std::string parcel_;
    jobs::Launch launch_;
};

}  // namespace

int main() {
    try {
        SimulatedAgent().serve();
        return 0;
    } catch (const std::exception& problem) {
        static_cast<void>(os::write_all(STDERR_FILENO, problem.what()));
        return 1;
    }
}
