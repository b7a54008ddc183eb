#include "simulation.hpp"

#include <algorithm>

namespace covey::control {
namespace {

class NoNames final : public Service {
    void handle(const Call& /*call*/, std::uint8_t /*method*/, std::string_view /*body*/) override {
        fail(Code::not_found, "there are no names");
    }
};

mapping::Cluster simulated_cluster(std::uint32_t nodes, std::uint32_t cores) {
    mapping::Hardware hardware{.packages = {{0, cores}}};
    for (std::uint32_t core = 0; core < cores; ++core) {
        hardware.cpus.push_back(core);
        hardware.cores.push_back({core, core + 1});
    }
    std::vector<mapping::Host> hosts(nodes);
    for (NodeId node = 0; node < nodes; ++node) hosts[node].name = concat('n', node);
    return {hosts, {hardware}};
}

}  // namespace

jobs::Spec scripted(std::string script, double seconds, int status, std::uint32_t ranks) {
    return {.apps = {{.command = {std::move(script), std::to_string(seconds), concat(status)}}},
            .mapping = {.apps = {{.ranks = ranks}}}};
}

Simulation::Simulation(unsigned seed, std::uint32_t nodes, std::uint32_t cores)
    : random(seed), head_(*this, simulated_cluster(nodes, cores), [](Outbox&) {
          return std::make_unique<NoNames>();
      }) {
    for (NodeId node = 0; node < nodes; ++node)
        nodes_.push_back(std::make_unique<Node>(*this, node));
}

std::uint64_t Simulation::start(ClientId client, ServiceId service, std::uint8_t method,
                                std::string_view body) {
    const auto id = ++last_call_;
    head_.on_client(client, wire::Request{id, 0, service, method, body});
    return id;
}

std::string Simulation::call(ClientId client, jobs::Method method, std::string_view body) {
    const auto& answer =
        answers.at(start(client, ServiceId::jobs, static_cast<std::uint8_t>(method), body));
    if (answer.error) throw Error(*answer.error);
    return answer.body;
}

JobId Simulation::submit(ClientId client, jobs::Spec spec) {
    return decode<jobs::JobRef>(
               call(client, jobs::Method::submit, encode(jobs::Submit{std::move(spec), 1})))
        .job;
}

void Simulation::lose_node(NodeId node) {
    if (!std::exchange(nodes_.at(node)->lost, true)) head_.node_lost(node, "it was switched off");
}

void Simulation::run_for(double seconds) {
    const double end = now_ + seconds;
    while (!events_.empty() && events_.begin()->first <= end) {
        const auto event = events_.extract(events_.begin());
        now_ = std::max(now_, event.key());
        event.mapped()();
    }
    now_ = end;
}

double Simulation::arrival(double& last) {
    last = std::max(last, now_ + (static_cast<double>(random() % 10) / 1000));
    return last;
}

void Simulation::wake_at(double time) {
    events_.emplace(time, [this, alarm = ++head_alarm_] {
        if (alarm == head_alarm_) head_.on_time();
    });
}

void Simulation::send(NodeId node, const wire::ToAgent& message) {
    auto& target = *nodes_.at(node);
    events_.emplace(arrival(target.last_arrival), [&target, bytes = encode(message)] {
        if (!target.lost) target.agent.on_head(decode<wire::ToAgent>(bytes));
    });
}

void Simulation::send(ClientId /*client*/, std::uint32_t /*lane*/, const wire::ToClient& message) {
    if (const auto* reply = std::get_if<wire::Reply>(&message)) {
        answers[reply->id].body = reply->body;
    } else if (const auto* refusal = std::get_if<wire::Refusal>(&message)) {
        answers[refusal->id].error = refusal->error;
    } else {
        const auto event = decode<jobs::JobEvent>(std::get<wire::Push>(message).body);
        if (const auto* end = std::get_if<jobs::Ended>(&event))
            ended.emplace(end->status.id, end->status);
    }
}

void Simulation::Node::wake_at(double time) {
    world_.events_.emplace(time, [this] { agent.on_time(); });
}

void Simulation::Node::send(const wire::FromAgent& message) {
    world_.events_.emplace(world_.arrival(last_delivery_), [this, bytes = encode(message)] {
        if (!lost) world_.head_.on_agent(id_, decode<wire::FromAgent>(bytes));
    });
}

void Simulation::Node::start(std::shared_ptr<const jobs::Launch> launch) {
    const auto& command = launch->apps.front().command;
    if (command.front() == "missing") fail(Code::system, "there is no such program");
    auto& share = shares_[launch->layout.job] = {launch};
    world_.events_.emplace(now(), [this, launch] {
        agent.started(launch->layout.job, std::vector<std::int32_t>(launch->ranks.size(), 1));
    });
    for (const auto& [rank, node_rank, place] : launch->ranks) {
        share.alive.insert(rank);
        for (const auto cpu : place.cpus) {
            if (!busy_cpus_.insert(cpu).second)
                world_.violations.push_back(concat("CPU ", cpu, " is shared"));
        }
        const int status = rank == 0 ? std::stoi(command.at(2)) : 0;
        world_.events_.emplace(
            now() + (std::stod(command.at(1)) * (rank == 0 ? 1 : 2)),
            [this, launch, which = rank, status] { end_rank(launch, which, status, 0); });
    }
}

void Simulation::Node::signal(const wire::SignalJob& signal) {
    const auto& [launch, alive] = shares_.at(signal.job);
    if (signal.number != SIGKILL && launch->apps.front().command.front() == "stubborn") return;
    for (const Rank rank : alive) {
        world_.events_.emplace(now(), [this, victim = launch, rank, number = signal.number] {
            end_rank(victim, rank, jobs::exit_status::signal_base + number, number);
        });
    }
}

void Simulation::Node::end_rank(const std::shared_ptr<const jobs::Launch>& launch, Rank rank,
                                int status, int signal) {
    const JobId job = launch->layout.job;
    const auto share = shares_.find(job);
    if (share == shares_.end() || share->second.launch != launch ||
        share->second.alive.erase(rank) == 0)
        return;
    for (const auto cpu :
         std::ranges::find(launch->ranks, rank, &jobs::LocalRank::rank)->place.cpus) {
        busy_cpus_.erase(cpu);
    }
    if (launch->spawn) {
        agent.mpi_began({job, rank});
        agent.mpi_finished({job, rank});
    }
    agent.output({job, rank, jobs::Stream::out, "bye\n"});
    agent.exited({.job = job, .rank = rank, .returncode = status, .signal = signal});
    if (!share->second.alive.empty()) return;
    shares_.erase(share);
    agent.swept(job);
}

}  // namespace covey::control
