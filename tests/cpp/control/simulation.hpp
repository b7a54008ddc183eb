// The real head and agents on a simulated clock, with simulated links and processes.
//
// Every message is encoded, delayed at random and delivered in order. A rank's command is its
// script: "sleep SECONDS STATUS", which a signal ends, or "stubborn SECONDS STATUS", which only
// SIGKILL does. Rank 0 sleeps that long and gives that status; the others sleep twice as long.
#pragma once

#include <csignal>
#include <map>
#include <random>

#include "covey/control/agent.hpp"
#include "covey/control/head.hpp"

namespace covey::control {

class Simulation : HeadEffects {
public:
    struct Answer {
        std::optional<Error> error;
        std::string body;
    };

    Simulation(unsigned seed, std::uint32_t nodes, std::uint32_t cores);

    ClientId join(ProcessName rank = {}) { return head_.join(rank).first; }
    void leave(ClientId client) { head_.client_left(client); }
    // Returns the call's id, under which `answers` will hold its answer.
    std::uint64_t start(ClientId client, ServiceId service, std::uint8_t method,
                        std::string_view body);
    void abandon(ClientId client, ServiceId service, std::uint64_t id) {
        head_.on_client(client, wire::Abandon{id, 0, service});
    }
    // For calls that are answered at once. Throws the refusal.
    std::string call(ClientId client, jobs::Method method, std::string_view body);
    JobId submit(ClientId client, jobs::Spec spec);
    void lose_node(NodeId node);
    void run_for(double seconds);
    void run_to_the_end() { run_for(1e6); }

    std::mt19937 random;
    std::map<std::uint64_t, Answer> answers;
    std::multimap<JobId, jobs::Status> ended;  // as told to submitters
    std::vector<std::string> violations;       // two ranks on one core

private:
    class Node : AgentEffects {
    public:
        Node(Simulation& world, NodeId id) : agent(*this), world_(world), id_(id) {}

        Agent agent;
        bool lost = false;
        double last_arrival = 0;

    private:
        struct Share {
            std::shared_ptr<const jobs::Launch> launch;
            std::set<Rank> alive;
        };

        double now() override { return world_.now_; }
        void wake_at(double time) override;
        void send(const wire::FromAgent& message) override;
        std::uint16_t free_port(const std::set<std::uint16_t>& taken) override {
            return taken.empty() ? 1 : *taken.rbegin() + 1;
        }
        void start(std::shared_ptr<const jobs::Launch> launch) override;
        void signal(const wire::SignalJob& signal) override;
        void read_output(JobId /*job*/, bool /*wanted*/) override {}
        void write_input(const jobs::SendInput& /*piece*/) override {}

        void end_rank(const std::shared_ptr<const jobs::Launch>& launch, Rank rank, int status,
                      int signal);

        Simulation& world_;
        NodeId id_;
        double last_delivery_ = 0;
        std::map<JobId, Share> shares_;
        std::set<std::uint32_t> busy_cpus_;
    };

    double now() override { return now_; }
    double wall_time() override { return now_; }
    void wake_at(double time) override;
    void send(NodeId node, const wire::ToAgent& message) override;
    void send(ClientId client, std::uint32_t lane, const wire::ToClient& message) override;
    void write_spool(JobId job, std::uint64_t /*offset*/, std::string_view bytes) override {
        spools_[job] += bytes;
    }
    std::string read_spool(JobId job, std::uint64_t offset, std::size_t size) override {
        return spools_[job].substr(offset, size);
    }
    std::unique_ptr<OutputFiles> open_output(const std::string& /*folder*/,
                                             const jobs::Status& /*job*/) override {
        fail(Code::system, "the disk is full");
    }
    InputFile open_input(const std::string& /*path*/) override {
        fail(Code::system, "no such file");
    }
    void when_names_released(std::function<void()> then) override { then(); }
    void session_over() override {}

    // The time at which something sent now arrives, no earlier than what went before it.
    double arrival(double& last);

    double now_ = 0;
    std::uint64_t last_call_ = 0;
    std::uint64_t head_alarm_ = 0;
    std::multimap<double, std::function<void()>> events_;
    std::map<JobId, std::string> spools_;
    std::vector<std::unique_ptr<Node>> nodes_;
    Head head_;
};

jobs::Spec scripted(std::string script, double seconds, int status, std::uint32_t ranks = 1);

}  // namespace covey::control
