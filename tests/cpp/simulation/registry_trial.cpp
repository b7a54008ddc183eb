// Writes, waits, subscriptions and triggers, against a model of a few keys.
//
// The witness must hear of exactly the acknowledged writes, and of the release of what an ended
// process or job owned. Every other watcher must hear exactly its part of that.
#include <deque>
#include <list>

#include "trial.hpp"

namespace covey::simulation {
namespace {

using registry::Owner;
using Number = std::optional<std::int64_t>;

constexpr std::string_view trial_segment = "trial";
constexpr std::array<std::string_view, 4> trial_keys{"counter", "other counter", "owned",
                                                     "other owned"};

Number number_in(ValueView value) { return value.absent() ? Number() : value.integer(); }

struct Change {
    std::string key;
    Number value;
    std::uint64_t revision = 0;  // 0: as it was when the watch began
    bool operator==(const Change&) const = default;
};

struct Possession {
    Owner owner = Owner::nobody;
    ProcessPtr writer;
    bool late = false;  // it arrived after its writer had ended
};

struct Watcher {
    ClientId client = 0;
    ProcessPtr process;
    StreamId stream = 0;
    std::string key;  // empty: all
    Number level;     // of a trigger
    bool repeats = true;
    bool level_held = false;
    bool pushed = true;
    bool may_overflow = false;
    std::uint64_t start_revision = 0;
    std::uint64_t reads = 0;
    bool ended = false;
    std::deque<Change> owed;
};

class RegistryTrial final : public Trial {
public:
    explicit RegistryTrial(Cast& cast) : cast_(cast), world_(cast.world) {
        cast.witness_events(trial_segment, {}, [this](const auto& event) { witnessed(event); });
        cast.witness_job_states([this](JobId job, std::string_view state) {
            for (const auto& [key, held] : possessions_) {
                require(!is_final(state) || held.late || held.writer->name.job != job, "job ", job,
                        " ends before it gives up ", key);
            }
        });
    }

    void act() override {
        const ClientId client = cast_.anyone();
        world_.post(client, [this, client] {
            switch (world_.below(9)) {
                case 0:
                case 1: put(client); break;
                case 2:
                case 3: add(client); break;
                case 4: add_in_a_batch(client); break;
                case 5: wait(client); break;
                case 6: subscribe(client); break;
                case 7: set_trigger(client); break;
                default: stop_watching();
            }
            require(coming_.empty(), "a write raises no event");
        });
    }

    void audit() override {
        for (const auto& watcher : watchers_) {
            require(!watcher.pushed || is_served(watcher), "stream ", watcher.stream,
                    " misses an event");
        }
        for (const auto& [client, key, number] : waits_) {
            require(!world_.is_open(client) || values_[key] != number, "a wait misses its value");
        }
    }

    void at_rest() override {
        for (auto& watcher : watchers_) {
            while (!is_served(watcher)) {
                const auto reads = watcher.reads;
                read(watcher);
                require(watcher.reads > reads, "stream ", watcher.stream, " misses an event");
            }
        }
    }

    void conclude() override {
        require(possessions_.empty(), "a value outlives its owner");
        for (const auto key : trial_keys) {
            const auto answer = execute(world_.witness, registry::Get{key, false});
            require(number_in(ValueView::from_bytes(answer.body)) == values_[std::string(key)],
                    "a write to ", key, " is lost");
        }
    }

private:
    static registry::Command command(registry::Operation operation) {
        return {trial_segment, {}, std::move(operation)};
    }
    Answer execute(ClientId client, registry::Operation operation) {
        auto answer = world_.ask(client, ServiceId::registry, registry::Method::execute,
                                 encode(command(std::move(operation))));
        require(!answer.error, "the registry refuses: ", answer.error.value_or(Error{}).message);
        return answer;
    }
    std::string some_counter() { return std::string(trial_keys[world_.below(2)]); }

    void put(ClientId client) {
        const std::string key(trial_keys[2 + world_.below(2)]);
        const Value value(++last_value_);
        const auto owner = static_cast<Owner>(world_.below(3));
        note("client ", client, " puts ", key, " with owner ", static_cast<int>(owner));
        coming_.push_back({key, last_value_});
        execute(client, registry::Put{{{key, value.view()}}, registry::IfExists::replace, owner});
        const auto writer = world_.process_of(client);
        possessions_.erase(key);
        if (owner != Owner::nobody) possessions_[key] = {owner, writer, !writer->alive};
    }

    void add(ClientId client) {
        const auto key = some_counter();
        const int amount = world_.one_in(3) ? -1 : 1;
        const auto sum = values_[key].value_or(0) + amount;
        coming_.push_back({key, sum});
        const Value operand(amount);
        const auto answer = execute(client, registry::Calculate{key, {}, operand.view()});
        require(number_in(ValueView::from_bytes(answer.body)) == sum, "a sum is wrong");
    }

    // Adds to one counter if a guess at the other is right, and then resets that one.
    void add_in_a_batch(ClientId client) {
        const std::string first(trial_keys[0]);
        const std::string second(trial_keys[1]);
        const Value one(1);
        const Value zero(0);
        const bool wins = values_[second] == 1;
        if (wins) coming_ = {{first, values_[first].value_or(0) + 1}, {second, 0}};
        const std::vector commands{
            command(registry::Calculate{first, {}, one.view()}),
            command(registry::CompareAndSet{second, one.view(), zero.view()})};
        const auto answer =
            world_.ask(client, ServiceId::registry, registry::Method::batch, encode(commands));
        require(wins == !answer.error, "a compare-and-set is judged wrongly");
    }

    void wait(ClientId client) {
        const auto key = some_counter();
        const std::int64_t number = values_[key].value_or(0) + world_.below(2);
        const Value wanted(number);
        const auto entry = waits_.insert(waits_.end(), {client, key, number});
        const auto id = world_.start(
            client, ServiceId::registry, registry::Method::execute,
            encode(command(registry::Wait{key, wanted.view()})), [=, this](const Answer& answer) {
                require(answer.error.has_value() != (values_[key] == number),
                        "a wait ends wrongly");
                waits_.erase(entry);
            });
        world_.abandon_after(world_.up_to(2), client, ServiceId::registry, id);
    }

    Watcher& new_watcher(ClientId client) {
        auto& watcher = watchers_.emplace_back(Watcher{client, world_.process_of(client)});
        watcher.pushed = world_.one_in(2);
        watcher.stream =
            world_.listen(client, [&, this](std::string_view body) { hear(watcher, body); });
        const auto revision = execute(client, registry::Describe{});
        watcher.start_revision = ValueView::from_bytes(revision.body).integer();
        return watcher;
    }

    void subscribe(ClientId client) {
        auto& watcher = new_watcher(client);
        registry::Subscribe request{.stream = watcher.stream, .pushed = watcher.pushed};
        if (world_.one_in(2)) {
            watcher.key = trial_keys[world_.below(trial_keys.size())];
            request.filter.selector.keys = {watcher.key};
        }
        request.existing = world_.one_in(2);
        for (const auto& [key, value] : values_) {
            const bool selected = watcher.key.empty() || watcher.key == key;
            if (request.existing && selected && value) watcher.owed.push_back({key, value});
        }
        watcher.may_overflow = world_.one_in(4);
        if (watcher.may_overflow) request.limit = 2;
        execute(client, request);
        read_later(watcher);
    }

    void set_trigger(ClientId client) {
        auto& watcher = new_watcher(client);
        watcher.key = some_counter();
        watcher.level = values_[watcher.key].value_or(0) + world_.below(3);
        watcher.repeats = world_.one_in(2);
        owe(watcher, {watcher.key, values_[watcher.key].value_or(0)});
        const Value level(*watcher.level);
        execute(client, registry::SetTrigger{watcher.stream,
                                             {{watcher.key}, {}, level.view(), watcher.repeats},
                                             {},
                                             watcher.pushed});
        read_later(watcher);
    }

    void stop_watching() {
        if (watchers_.empty()) return;
        auto& watcher = watchers_[world_.below(watchers_.size())];
        if (!world_.is_open(watcher.client)) return;
        watcher.ended = true;
        execute(watcher.client, registry::Leave{watcher.stream});
    }

    void read_later(Watcher& watcher) {
        if (watcher.pushed || world_.one_in(4)) return;
        world_.after(world_.up_to(0.5), [&, this] {
            world_.post(watcher.client, [&, this] { read(watcher, world_.one_in(4)); });
        });
    }

    // An interrupted reader never sees its answer, and the next one asks for the same again.
    void read(Watcher& watcher, bool interrupted = false) {
        const auto serial = watcher.reads;
        const auto id = world_.start(watcher.client, ServiceId::registry, registry::Method::read,
                                     encode(registry::Read{watcher.stream, serial}),
                                     [&, this, serial, interrupted](const Answer& answer) {
                                         if (interrupted) return read_later(watcher);
                                         if (answer.error || serial != watcher.reads) return;
                                         ++watcher.reads;
                                         hear(watcher, answer.body);
                                         read_later(watcher);
                                     });
        world_.abandon_after(world_.up_to(1), watcher.client, ServiceId::registry, id);
    }

    // The head may tell a watcher before it tells the witness, so a notice may wait to be checked.
    void hear(Watcher& watcher, std::string_view body) {
        for (const auto& notice : decode<std::vector<registry::Notice>>(body)) {
            require(!watcher.ended, "stream ", watcher.stream, " goes on after its end");
            Change change;
            if (const auto* event = std::get_if<registry::Event>(&notice)) {
                change = {std::string(event->key), number_in(event->value), event->revision};
            } else if (const auto* firing = std::get_if<registry::Firing>(&notice)) {
                change = {watcher.key, number_in(firing->counters.at(0).second), firing->revision};
            } else {
                require(watcher.may_overflow && std::get<Error>(notice).code == Code::overflow,
                        "stream ", watcher.stream, " is cut off");
                watcher.ended = true;
                continue;
            }
            if (change.revision <= watcher.start_revision) change.revision = 0;
            heard_.emplace_back(&watcher, change);
        }
        if (coming_.empty()) check_heard();
    }

    void check_heard() {
        while (!heard_.empty() && heard_.front().second.revision <= revision_) {
            const auto [watcher, change] = heard_.front();
            heard_.pop_front();
            require(!watcher->owed.empty() && watcher->owed.front() == change, "stream ",
                    watcher->stream, " misses or repeats an event, at ", change.key);
            watcher->owed.pop_front();
        }
    }

    [[nodiscard]] bool is_served(const Watcher& watcher) const {
        return watcher.owed.empty() || watcher.ended || !watcher.process->alive ||
               !world_.is_open(watcher.client);
    }

    static void owe(Watcher& watcher, const Change& change) {
        if (!watcher.key.empty() && watcher.key != change.key) return;
        if (watcher.level) {
            const bool holds = change.value >= watcher.level;
            if (watcher.level_held && !watcher.repeats) return;
            if (std::exchange(watcher.level_held, holds) || !holds) return;
        }
        watcher.owed.push_back(change);
    }

    void witnessed(const registry::Event& event) {
        const Change change{std::string(event.key), number_in(event.value), event.revision};
        require(change.revision >= std::exchange(revision_, change.revision), "revisions go back");
        require(number_in(event.old) == values_[change.key], "a write to ", change.key, " is lost");
        if (coming_.empty()) {
            check_release(change);
        } else {
            require(coming_.front() == Change{change.key, change.value},
                    "an event is not its write");
            coming_.pop_front();
        }
        values_[change.key] = change.value;
        for (auto& watcher : watchers_) owe(watcher, change);
        if (coming_.empty()) check_heard();
    }

    void check_release(const Change& change) {
        const auto held = possessions_.extract(change.key);
        require(held && !change.value, change.key, " changes by itself");
        const auto& [owner, writer, late] = held.mapped();
        const bool job_lives = std::ranges::any_of(world_.living_ranks(), [&](const auto& rank) {
            return rank->name.job == held.mapped().writer->name.job;
        });
        require(!writer->alive && (owner == Owner::process || !job_lives), change.key,
                " is taken from a living owner");
    }

    Cast& cast_;
    Simulation& world_;
    std::map<std::string, Number> values_;
    std::map<std::string, Possession> possessions_;
    std::deque<Change> coming_;  // of the write under way
    std::deque<Watcher> watchers_;
    std::deque<std::pair<Watcher*, Change>> heard_;
    std::list<std::tuple<ClientId, std::string, std::int64_t>> waits_;
    std::int64_t last_value_ = 0;
    std::uint64_t revision_ = 0;
};

}  // namespace

std::unique_ptr<Trial> registry_trial(Cast& cast) { return std::make_unique<RegistryTrial>(cast); }

}  // namespace covey::simulation
