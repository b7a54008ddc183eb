// Executors, and workers that keep to the protocol of client::TaskFeed. Every task has exactly one
// outcome, which is the true one, and runs no more often than its retries allow.
#include <csignal>
#include <deque>

#include "covey/jobs/executor_calls.hpp"
#include "trial.hpp"

namespace covey::simulation {
namespace {

using jobs::ExecutorMethod;
using Kind = jobs::Outcome::Kind;

struct Pool {
    ClientId owner = 0;
    StreamId stream = 0;
    std::uint32_t ranks = 1;
    std::uint32_t retries = 0;
    bool closing = false;
    bool cancels = false;
    bool closed = false;
};

struct Chore {
    enum Conduct : std::uint8_t { returns, raises, crashes };

    Pool* pool = nullptr;
    double seconds = 0;
    Conduct conduct = returns;  // of its last rank
    std::uint32_t runs = 0;
    std::uint32_t parts = 0;
    bool cancel_asked = false;
    bool settled = false;
};

// One rank of a worker.
struct Hand {
    ProcessPtr process;
    ClientId link = 0;
    std::deque<std::uint64_t> batch;
    std::uint64_t batches = 0;
};
using HandPtr = std::shared_ptr<Hand>;

std::string value_of(std::uint64_t task, Rank rank) { return concat(task, " by ", rank); }

class ExecutorTrial final : public Trial {
public:
    explicit ExecutorTrial(Cast& cast) : cast_(cast), world_(cast.world) {}

    void act() override {
        if (pools_.empty() || world_.one_in(10)) return open();
        auto& pool = pools_[world_.below(pools_.size())];
        if (!world_.is_open(pool.owner) || pool.closed) return open();
        if (world_.one_in(10)) {
            close(pool, static_cast<jobs::Closing>(1 + world_.below(3)));
        } else if (world_.one_in(4) && !chores_.empty()) {
            cancel(chores_.size() - 1 - world_.below(std::min<std::size_t>(chores_.size(), 8)));
        } else if (!pool.closing) {
            const bool quick = world_.one_in(3);
            for (auto count = 1 + world_.below(quick ? 12 : 2); count > 0; --count)
                submit(pool, quick);
        }
    }

    void at_rest() override {
        for (std::size_t task = 0; task < chores_.size(); ++task) {
            const auto& chore = chores_[task];
            require(chore.settled || !world_.is_open(chore.pool->owner), "task ", task,
                    " waits for ever");
        }
        for (const auto& pool : pools_) {
            require(!pool.closing || pool.closed || !world_.is_open(pool.owner),
                    "an executor never closes");
        }
    }

private:
    void open() {
        Pool& pool = pools_.emplace_back(Pool{cast_.anyone()});
        // A worker's own executor would keep it for ever, since no task of its ends that one.
        if (const auto launch = world_.process_of(pool.owner)->launch;
            launch && launch->apps[0].command[0] == "worker") {
            pool.owner = cast_.tool();
        }
        if (world_.process_of(pool.owner)->launch) cast_.has_nested_jobs = true;
        pool.stream = world_.listen(pool.owner, [&, this](std::string_view body) {
            hear(pool, decode<jobs::Outcome>(body));
        });
        pool.ranks = world_.one_in(3) ? 2 : 1;
        auto spec = scripted(world_.one_in(12) ? "missing" : "worker", 0, 0, pool.ranks);
        spec.retries = pool.retries = world_.below(2);
        spec.grace_seconds = 1;
        if (world_.one_in(4)) spec.timeout_seconds = 0.5;
        note("client ", pool.owner, " opens executor ", pool.stream);
        const jobs::OpenExecutor request{{spec, pool.stream}, world_.below(3)};
        pool.closed =
            world_.ask(pool.owner, ServiceId::executors, ExecutorMethod::open, encode(request))
                .error.has_value();
    }

    void submit(Pool& pool, bool quick) {
        const std::uint64_t task = chores_.size();
        auto& chore = chores_.emplace_back(Chore{&pool});
        if (!quick || world_.one_in(8)) chore.seconds = world_.up_to(0.7);
        if (world_.one_in(8)) chore.conduct = world_.one_in(2) ? Chore::raises : Chore::crashes;
        note("task ", task, " goes to executor ", pool.stream);
        world_.ask(pool.owner, ServiceId::executors, ExecutorMethod::submit,
                   encode(jobs::SubmitTask{pool.stream, {task, "f", "a"}}));
    }

    void cancel(std::uint64_t task) {
        auto& chore = chores_[task];
        if (!world_.is_open(chore.pool->owner)) return;
        chore.cancel_asked = true;
        const auto answer =
            world_.ask(chore.pool->owner, ServiceId::executors, ExecutorMethod::cancel,
                       encode(jobs::TaskRef{chore.pool->stream, task}));
        const auto standing = decode<jobs::TaskStanding>(answer.body).standing;
        require(chore.settled || standing == jobs::Standing::handed ||
                    standing == jobs::Standing::running,
                "task ", task, " is forgotten");
    }

    void close(Pool& pool, jobs::Closing how) {
        note("executor ", pool.stream, " closes in way ", static_cast<int>(how));
        pool.closing = true;
        pool.cancels = pool.cancels || how >= jobs::Closing::cancel_queued;
        world_.ask(pool.owner, ServiceId::executors, ExecutorMethod::close,
                   encode(jobs::CloseExecutor{pool.stream, how}));
    }

    void session_stopped() override {
        for (auto& pool : pools_) pool.closing = pool.cancels = true;
    }

    void hear(Pool& pool, const jobs::Outcome& outcome) {
        require(!pool.closed, "an executor speaks after it has closed");
        if (outcome.kind == Kind::closed) {
            pool.closed = true;
            require(pool.closing && std::ranges::all_of(chores_,
                                                        [&](const Chore& chore) {
                                                            return chore.pool != &pool ||
                                                                   chore.settled;
                                                        }),
                    "an executor closes before its tasks have ended");
            return;
        }
        auto& chore = chores_.at(outcome.task);
        note("task ", outcome.task, " has outcome ", static_cast<int>(outcome.kind));
        require(chore.pool == &pool && !chore.settled, "task ", outcome.task, " ends twice");
        chore.settled = outcome.kind != Kind::part;
        require(is_true(outcome, chore), "task ", outcome.task, " has a false outcome");
    }

    static bool is_true(const jobs::Outcome& outcome, Chore& chore) {
        const Pool& pool = *chore.pool;
        switch (outcome.kind) {
            case Kind::part:
            case Kind::value:
                ++chore.parts;
                return chore.conduct == Chore::returns &&
                       outcome.bytes == value_of(outcome.task, chore.parts - 1) &&
                       chore.settled == (chore.parts == pool.ranks);
            case Kind::raised:
                return chore.conduct == Chore::raises && outcome.rank == pool.ranks - 1;
            case Kind::cancelled:
                return (chore.cancel_asked || pool.cancels) && chore.runs <= pool.retries;
            default: return true;
        }
    }

    void rank_started(const ProcessPtr& rank) override {
        if (rank->launch->apps[0].command[0] != "worker") return;
        const auto hand = std::make_shared<Hand>(Hand{rank});
        later(hand, world_.up_to(0.2), [this, hand] {
            hand->link = world_.join(hand->process->name);
            advance(hand, {});
        });
    }

    void later(const HandPtr& hand, double seconds, Timeline::Action action) {
        world_.after(seconds, [hand, action = std::move(action)] {
            if (hand->process->alive) action();
        });
    }

    // `accepted` runs as the head answers.
    void tell(const HandPtr& hand, ExecutorMethod method, const std::string& step,
              const Answered& accepted) {
        world_.post(hand->link, [=, this] {
            world_.start(hand->link, ServiceId::executors, method, step,
                         [=, this](const Answer& answer) {
                             if (!answer.error) return accepted(answer);
                             require(answer.error->code == Code::not_found,
                                     "a worker is refused: ", answer.error->message);
                             later(hand, 0, [=, this] { exit(*hand, 1); });
                         });
        });
    }

    void exit(const Hand& hand, int status, int signal = 0) {
        world_.node(hand.process->node).end(hand.process, status, signal);
    }

    void advance(const HandPtr& hand, const std::string& step) {
        if (!hand->batch.empty()) return begin(hand, step);
        tell(hand, ExecutorMethod::ready, step, [this, hand](const Answer& answer) {
            later(hand, world_.up_to(world_.latency_seconds), [this, hand, body = answer.body] {
                for (const auto& task : decode<jobs::Batch>(body)) hand->batch.push_back(task.id);
                if (hand->batch.empty()) return exit(*hand, 0);
                later(hand, jobs::overdue_batch_seconds, [this, hand, number = ++hand->batches] {
                    if (hand->batches != number || hand->batch.empty()) return;
                    hand->batch.clear();
                    tell(hand, ExecutorMethod::give_back, {}, [](const Answer&) {});
                });
                begin(hand, {});
            });
        });
    }

    // A lone rank does not wait for the head's answer.
    void begin(const HandPtr& hand, const std::string& step) {
        const auto task = hand->batch.front();
        hand->batch.pop_front();
        const bool alone = hand->process->launch->layout.size == 1;
        tell(hand, ExecutorMethod::begin, step, [=, this](const Answer&) {
            auto& chore = chores_.at(task);
            if (hand->process->name.rank == 0) {
                require(!chore.settled && chore.runs++ <= chore.pool->retries, "task ", task,
                        " runs once too often");
            }
            if (!alone) run(hand, task);
        });
        if (alone) run(hand, task);
    }

    void run(const HandPtr& hand, std::uint64_t task) {
        const auto& chore = chores_.at(task);
        const Rank rank = hand->process->name.rank;
        const auto conduct = rank + 1 == chore.pool->ranks ? chore.conduct : Chore::returns;
        later(hand, chore.seconds, [=, this] {
            if (conduct == Chore::crashes)
                return exit(*hand, jobs::exit_status::signal_base + SIGSEGV, SIGSEGV);
            const auto value = value_of(task, rank);
            advance(hand, encode(jobs::Step{jobs::Returned{conduct == Chore::raises, value}}));
        });
    }

    Cast& cast_;
    Simulation& world_;
    std::deque<Pool> pools_;
    std::deque<Chore> chores_;
};

}  // namespace

std::unique_ptr<Trial> executor_trial(Cast& cast) { return std::make_unique<ExecutorTrial>(cast); }

}  // namespace covey::simulation
