// What Python cannot reach: the head's own calls, lost answers and malformed requests.
#include "covey/registry/service.hpp"

#include <gtest/gtest.h>

#include <map>
#include <random>

#include "covey/base/codec.hpp"
#include "covey/registry/messages.hpp"

namespace covey::registry {
namespace {

class RegistryService : public testing::Test, protected Outbox {
protected:
    void reply(const Call& call, std::string_view body) override { replies[call.id] = body; }
    void refuse(const Call& call, const Error& error) override { refusals[call.id] = error.code; }
    void push(ClientId /*client*/, StreamId /*stream*/, std::string_view body) override {
        pushed += body;
    }

    Call send(Method method, std::string_view body) {
        const Call call{.client = 1, .id = ++last_id, .process = writer};
        service.handle(call, static_cast<std::uint8_t>(method), body);
        return call;
    }
    std::string execute(Operation operation, std::string_view segment = "sim") {
        const Command command{.segment = segment, .operation = std::move(operation)};
        return replies.at(send(Method::execute, encode(command)).id);
    }
    void put(std::string_view key, Owner owner = Owner::nobody) {
        execute(Put{.values = {{key, one.view()}}, .owner = owner});
    }
    std::int64_t revision() { return ValueView::from_bytes(execute(Describe{})).integer(); }

    static std::string keys_in(std::string_view notices) {
        std::string keys;
        for (const auto& notice : decode<std::vector<Notice>>(notices)) {
            keys += std::holds_alternative<Event>(notice) ? std::get<Event>(notice).key : "!";
        }
        return keys;
    }

    const ProcessName writer{7, 0};
    const Value one{1};
    std::uint64_t last_id = 0;
    std::map<std::uint64_t, std::string> replies;
    std::map<std::uint64_t, Code> refusals;
    std::string pushed;
    Service service{*this};
};

TEST_F(RegistryService, MirrorsOnlyWhatChangedAtOneRevision) {
    execute(Subscribe{.stream = 1}, jobs_segment);
    service.mirror(jobs_segment, "1", {{"a", "queued"}, {"b", 2}});
    service.mirror(jobs_segment, "1", {{"a", "queued"}, {"b", 2}});
    service.mirror(jobs_segment, "1", {{"a", "running"}, {"b", 2}});
    EXPECT_EQ(keys_in(pushed), "aba");
    EXPECT_EQ(revision(), 2);
}

TEST_F(RegistryService, AFailedBatchRestoresOwners) {
    put("p", Owner::process);
    put("j", Owner::job);
    const std::vector<Command> batch{{"sim", {}, Put{{{"p", one.view()}, {"j", one.view()}}}},
                                     {"sim", {}, Get{"missing"}}};
    EXPECT_THROW(send(Method::batch, encode(batch)), Error);

    const Command subscribe{"sim", {}, Subscribe{.stream = 1}};
    service.handle({.client = 2, .id = ++last_id, .process = {9, 0}},
                   static_cast<std::uint8_t>(Method::execute), encode(subscribe));
    service.process_ended({7, 1});
    service.job_ended(8);
    EXPECT_EQ(revision(), 2);
    service.process_ended(writer);
    EXPECT_EQ(keys_in(pushed), "p");
    service.job_ended(writer.job);
    EXPECT_EQ(keys_in(pushed), "pj");
    service.process_ended({9, 0});
    EXPECT_EQ(execute(Describe{Subject::watches}), "");
}

TEST_F(RegistryService, APushedStreamEndsWhenItsCreditIsSpent) {
    execute(Subscribe{.stream = 1, .limit = 1});
    put("a");
    send(Method::credit, encode(Credit{1, 1, 0}));
    for (const auto* key : {"b", "c", "d"}) put(key);
    EXPECT_EQ(keys_in(pushed), "ab!");
}

TEST_F(RegistryService, AReadWhoseAnswerWasLostCanBeRepeated) {
    execute(Subscribe{.stream = 1, .pushed = false});
    const auto read = [&](std::uint64_t serial) {
        return send(Method::read, encode(Read{1, serial}));
    };
    const auto given_up = read(0);
    service.abandon(given_up);
    EXPECT_EQ(refusals.at(given_up.id), Code::timeout);

    put("a");
    put("b");
    EXPECT_EQ(keys_in(replies.at(read(0).id)), "ab");
    put("c");
    EXPECT_EQ(keys_in(replies.at(read(0).id)), "ab");
    EXPECT_EQ(keys_in(replies.at(read(1).id)), "c");
    EXPECT_EQ(keys_in(replies.at(read(0).id)), "");
}

TEST_F(RegistryService, ADamagedBatchIsAppliedOrRefusedWhole) {
    std::string nested;
    ValueWriter out(nested);
    const auto begun = out.begin(ValueType::dict);
    out.text("k");
    out.array({"|u1", {2}, "ab"});
    out.end(begun);
    const auto tokens = Tokens::pack({"x", "y"});
    const Selector selector{.tokens = {"x"}, .keys = {"a"}};
    std::vector<Command> batch;
    for (const Operation& operation : std::vector<Operation>{
             Subscribe{.stream = 1, .filter = {selector}, .existing = true, .name = "s"},
             SetTrigger{2, {.keys = {"n"}, .at_least = one.view(), .snapshot = selector}},
             Subscribe{.stream = 3, .after_stream = 2, .pushed = false},
             Put{{{"a", ValueView::from_bytes(nested)}}, IfExists::append, Owner::job},
             Calculate{"n", Operator::add, one.view()}, Find{selector}, Cancel{"s"},
             Delete{selector}}) {
        batch.push_back({"sim", Tokens::trusted(tokens), operation});
    }
    const auto intact = encode(batch);
    const auto state = [&] {
        return concat(revision(), execute(Find{}), execute(Describe{Subject::watches}));
    };

    std::mt19937 random(4);  // NOLINT(bugprone-random-generator-seed): failures must replay
    int applied = 0;
    for (int round = 0; round < 1000; ++round) {
        auto damaged = intact;
        damaged[random() % damaged.size()] = static_cast<char>(random() % 12);
        const auto before = state();
        try {
            send(Method::batch, damaged);
            ++applied;
        } catch (const Error&) {
            ASSERT_EQ(state(), before) << "round " << round;
        }
        service.client_left(1);
        service.job_ended(writer.job);
    }
    EXPECT_GT(applied, 50);
    EXPECT_LT(applied, 950);
}

}  // namespace
}  // namespace covey::registry
