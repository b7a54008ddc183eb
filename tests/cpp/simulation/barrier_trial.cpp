// Barriers, reached over the ranks' own links and through their agents. Nobody passes before all
// have come, and one fails only because a member has ended or has given up.
#include "covey/jobs/peer_calls.hpp"
#include "trial.hpp"

namespace covey::simulation {
namespace {

class BarrierTrial final : public Trial {
public:
    explicit BarrierTrial(Cast& cast) : cast_(cast), world_(cast.world) {}

    void act() override {
        const auto one = cast_.some_rank();
        if (!one) return;
        const auto channel = concat(++last_channel_);
        note("job ", one->name.job, " meets at barrier ", channel);
        for (const auto& rank : std::vector(world_.living_ranks())) {
            if (rank->name.job != one->name.job) continue;
            world_.after(world_.up_to(world_.one_in(4) ? 1 : 0.01), [=, this] {
                if (rank->alive) arrive(rank, channel);
            });
        }
    }

    void at_rest() override { require(relayed_.empty(), "an agent's call waits for ever"); }

private:
    static std::string mark_of(const Process& rank, std::string_view channel) {
        return concat(channel, ' ', rank.name.text(), ' ', rank.launch->layout.attempt);
    }

    void arrive(const ProcessPtr& rank, const std::string& channel) {
        const auto mark = mark_of(*rank, channel);
        const auto body = encode(jobs::Gather{.channel = channel, .data = mark});
        // A worker lives until it is dismissed, so its peers could rightly wait for ever.
        const bool gives_up = rank->launch->apps[0].command[0] == "worker" || world_.one_in(4);
        const auto patience = gives_up ? std::optional(world_.up_to(0.5)) : std::nullopt;
        const Answered check = [=, this](const Answer& answer) {
            check_answer(*rank, channel, gives_up, answer);
        };
        if (world_.one_in(2)) return arrive_through_agent(rank, body, patience, check);
        const ClientId client = cast_.link_of(rank);
        world_.post(client, [=, this] {
            const auto id =
                world_.start(client, ServiceId::peers, jobs::PeerMethod::gather, body, check);
            if (patience) world_.abandon_after(*patience, client, ServiceId::peers, id);
        });
    }

    void arrive_through_agent(const ProcessPtr& rank, std::string_view body,
                              std::optional<double> patience, const Answered& check) {
        const wire::RankCall call{.rank = rank->name,
                                  .service = ServiceId::peers,
                                  .method = static_cast<std::uint8_t>(jobs::PeerMethod::gather),
                                  .body = body};
        const std::pair key(rank->node, ++last_call_);
        relayed_.insert(key);
        world_.node(rank->node)
            .agent.call(call, patience, [=, this](const Error* error, std::string_view answer) {
                require(relayed_.erase(key) == 1, "an agent's call is answered twice");
                check(
                    {error != nullptr ? std::optional(*error) : std::nullopt, std::string(answer)});
            });
    }

    void check_answer(const Process& rank, const std::string& channel, bool gives_up,
                      const Answer& answer) {
        if (!rank.alive) return;
        const auto& layout = rank.launch->layout;
        if (!answer.error) {
            const auto data = decode<jobs::Gathered>(answer.body).data;
            require(data.size() == layout.size, "barrier ", channel, " opens early");
            for (Rank peer = 0; peer < layout.size; ++peer) {
                require(data[peer] == mark_of({{layout.job, peer}, rank.launch}, channel),
                        "barrier ", channel, " gathers the wrong data");
            }
        } else if (answer.error->code == Code::peer_failed) {
            const auto blamed =
                world_.process_named({layout.job, static_cast<Rank>(answer.error->details.at(0))});
            require(!blamed || !blamed->alive, "barrier ", channel, " blames a living rank");
        } else {
            require(gives_up && answer.error->code == Code::timeout, "barrier ", channel,
                    " fails: ", answer.error->message);
        }
    }

    void node_lost(NodeId node) override {
        if (!world_.node(node).is_off()) return;
        std::erase_if(relayed_, [&](const auto& call) { return call.first == node; });
    }

    Cast& cast_;
    Simulation& world_;
    std::set<std::pair<NodeId, std::uint64_t>> relayed_;
    std::uint64_t last_channel_ = 0;
    std::uint64_t last_call_ = 0;
};

}  // namespace

std::unique_ptr<Trial> barrier_trial(Cast& cast) { return std::make_unique<BarrierTrial>(cast); }

}  // namespace covey::simulation
