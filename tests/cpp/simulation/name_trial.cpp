// Names in the session and on its slow disk. Requests for one name take turns, so a model that
// follows their answers knows what the next answer must be.
#include "covey/names/calls.hpp"
#include "trial.hpp"

namespace covey::simulation {
namespace {

using names::Persistence;

struct Published {
    std::string value;
    Persistence persistence{};
    ProcessPtr publisher;
    bool late = false;  // it arrived after its publisher had ended

    [[nodiscard]] bool is_tied() const {
        return persistence == Persistence::proc || persistence == Persistence::app;
    }
};

struct Name {
    std::string text;
    names::Range range{};
    std::optional<Published> held;
    std::multiset<ClientId> askers;
    bool unknown = false;  // a client left while the disk worked for it, and heard no answer

    // Whether it is surely still there.
    [[nodiscard]] bool lasts() const {
        return held && (held->publisher->alive || !held->is_tied());
    }
};

class NameTrial final : public Trial {
public:
    explicit NameTrial(Cast& cast) : cast_(cast), world_(cast.world) {
        cast.witness_job_states([this](JobId job, std::string_view state) {
            if (is_final(state)) job_ended(job);
        });
    }

    void act() override {
        const ClientId client = cast_.anyone();
        world_.post(client, [this, client] {
            auto& name = names_[world_.below(names_.size())];
            const auto choice = world_.below(5);
            note("client ", client, " makes request ", choice, " for the name ", name.text);
            if (choice < 2) return publish(client, name);
            choice < 4 ? look_up(client, name) : unpublish(client, name);
        });
    }

    void conclude() override {
        for (auto& name : names_) {
            if (name.held && name.held->is_tied()) name.held.reset();
            look_up(world_.witness, name);
        }
        world_.run_to_the_end();
        world_.require_every_call_answered();
    }

private:
    static void demand(bool holds, const Name& name, std::string_view complaint) {
        require(holds || name.unknown, "the name ", name.text, ' ', complaint);
    }

    std::uint64_t ask(ClientId client, Name& name, names::Method method, std::string_view body,
                      Answered answered) {
        name.askers.insert(client);
        return world_.start(client, ServiceId::names, method, body,
                            [&name, client, answered = std::move(answered)](const Answer& answer) {
                                name.askers.erase(name.askers.find(client));
                                answered(answer);
                            });
    }

    void publish(ClientId client, Name& name) {
        const auto publisher = world_.process_of(client);
        const Published next{concat(++last_value_), static_cast<Persistence>(world_.below(4)),
                             publisher, !publisher->alive};
        const names::Publish request{name.text, next.value, false, name.range, next.persistence};
        ask(client, name, names::Method::publish, encode(request),
            [&name, next](const Answer& answer) {
                if (!answer.error) {
                    demand(!name.held || !name.held->publisher->alive, name,
                           "is taken from a living publisher");
                    name.held = next;
                } else if (answer.error->code == Code::already_exists) {
                    demand(name.held.has_value(), name, "is taken by nobody");
                } else {
                    demand(!next.publisher->alive, name, "is refused");
                }
            });
    }

    void look_up(ClientId client, Name& name) {
        const names::Lookup request{name.text, std::nullopt, world_.one_in(2)};
        const auto id = ask(
            client, name, names::Method::lookup, encode(request), [&name](const Answer& answer) {
                const bool read_once =
                    name.held && name.held->persistence == Persistence::first_read;
                if (answer.error) {
                    // One who has given up must not use up the only reading.
                    demand(!name.lasts() || (read_once && answer.error->code == Code::timeout),
                           name, "is lost");
                    return;
                }
                demand(
                    name.held && name.held->value == decode<names::Publication>(answer.body).value,
                    name, "is found with a value that it no longer has");
                if (read_once) name.held.reset();
            });
        world_.abandon_after(world_.up_to(1), client, ServiceId::names, id);
    }

    void unpublish(ClientId client, Name& name) {
        const auto caller = world_.process_of(client);
        ask(client, name, names::Method::unpublish, encode(names::Unpublish{name.text}),
            [&name, caller](const Answer& answer) {
                const bool may =
                    !caller->launch || (name.held && name.held->publisher->name == caller->name);
                if (!answer.error) {
                    demand(name.held && may, name, "is unpublished wrongly");
                    name.held.reset();
                } else if (answer.error->code == Code::not_found) {
                    demand(!name.lasts(), name, "is lost");
                } else {
                    demand(name.held &&
                               name.held->publisher != (caller->alive ? caller : nullptr) &&
                               caller->launch,
                           name, "cannot be unpublished");
                }
            });
    }

    void job_ended(JobId job) {
        for (auto& name : names_) {
            const auto& held = name.held;
            if (!held || held->publisher->name.job != job || !held->is_tied() || held->late)
                continue;
            const auto file = world_.durable_names.find(name.text);
            demand(
                file == world_.durable_names.end() || file->second.publication.value != held->value,
                name, "is on the disk after its job has ended");
            name.held.reset();
        }
    }

    void client_left(ClientId client) override {
        for (auto& name : names_) {
            if (name.askers.erase(client) > 0 && name.range == names::Range::global)
                name.unknown = true;
        }
    }

    Cast& cast_;
    Simulation& world_;
    std::array<Name, 3> names_{{{"shared", names::Range::session},
                                {"durable", names::Range::global},
                                {"other durable", names::Range::global}}};
    std::uint64_t last_value_ = 0;
};

}  // namespace

std::unique_ptr<Trial> name_trial(Cast& cast) { return std::make_unique<NameTrial>(cast); }

}  // namespace covey::simulation
