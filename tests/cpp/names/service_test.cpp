// The names service against a disk that works only when the test says so.
#include "covey/names/service.hpp"

#include <gtest/gtest.h>

#include <array>
#include <random>

#include "../simulation/scripted_disk.hpp"
#include "covey/base/codec.hpp"

namespace covey::names {
namespace {

struct Caller {
    ProcessName process;
    NodeId node = 0;
};

constexpr Caller first{{1, 0}, 0};
constexpr Caller same_job_elsewhere{{1, 1}, 1};
constexpr Caller other_job_here{{2, 0}, 0};
constexpr Caller other_job_elsewhere{{2, 1}, 1};
constexpr Caller tool{{first_tool_job, 0}, 0};

// One session. An answer is a looked-up value, "done", the name of an error, or "held".
class Head final : private Outbox {
public:
    Head(Files& files, std::string label) : disk(files, std::move(label)) {}

    template <class Message>
    Call start(Caller who, Method method, const Message& message) {
        const Call call{std::hash<ProcessName>{}(who.process), ++calls_, 0, who.process, who.node};
        try {
            service.handle(call, static_cast<std::uint8_t>(method), encode(message));
        } catch (const Error& error) {
            refuse(call, error);
        }
        return call;
    }
    template <class Message>
    std::string ask(Caller who, Method method, const Message& message) {
        const auto call = start(who, method, message);
        disk.finish();
        return answer(call);
    }
    [[nodiscard]] std::string answer(const Call& call) const {
        return answers_.contains(call.id) ? answers_.at(call.id) : "held";
    }

    std::string publish(Caller who, std::string value, Range range = Range::session,
                        Persistence persistence = Persistence::session, bool replace = false) {
        return ask(who, Method::publish,
                   Publish{"n", std::move(value), false, range, persistence, replace});
    }
    std::string lookup(Caller who, std::optional<Range> range = {}) {
        return ask(who, Method::lookup, Lookup{"n", range});
    }
    std::string unpublish(Caller who, std::optional<Range> range = {}) {
        return ask(who, Method::unpublish, Unpublish{"n", range});
    }
    Call wait(Caller who, std::optional<Range> range = {}) {
        const auto call = start(who, Method::lookup, Lookup{"n", range, true});
        disk.finish();
        return call;
    }

    ScriptedDisk disk;
    Service service{*this, disk};

private:
    void record(const Call& call, const std::string& text) {
        EXPECT_TRUE(answers_.emplace(call.id, text).second) << "answered twice";
    }
    void reply(const Call& call, std::string_view body) override {
        record(call, body.empty() ? "done" : decode<Publication>(body).value);
    }
    void refuse(const Call& call, const Error& error) override {
        static const std::map<Code, std::string> words{
            {Code::not_found, "not found"},   {Code::timeout, "timeout"},
            {Code::already_exists, "exists"}, {Code::not_owner, "not owner"},
            {Code::cancelled, "cancelled"},   {Code::invalid_argument, "invalid"}};
        record(call, words.at(error.code));
    }
    void push(ClientId /*client*/, StreamId /*stream*/, std::string_view /*body*/) override {}

    std::uint64_t calls_ = 0;
    std::map<std::uint64_t, std::string> answers_;
};

class Names : public testing::Test {
protected:
    Files files;
    Head head{files, "a"};
    Head other{files, "b"};
};

TEST_F(Names, EachRangeHasItsAudience) {
    const std::map<Range, std::string> seen_by{{Range::proc, "10000"},
                                               {Range::local, "10100"},
                                               {Range::nspace, "11000"},
                                               {Range::session, "11110"},
                                               {Range::global, "11111"}};
    for (const auto& [range, expected] : seen_by) {
        ASSERT_EQ(head.publish(first, "v", range), "done");
        std::string seen;
        for (const auto who : {first, same_job_elsewhere, other_job_here, other_job_elsewhere}) {
            seen += head.lookup(who) == "v" ? '1' : '0';
        }
        seen += other.lookup(first) == "v" ? '1' : '0';
        EXPECT_EQ(seen, expected) << word_for(range);
        ASSERT_EQ(head.unpublish(first), "done");
    }
}

TEST_F(Names, EachPersistenceEndsInItsTurn) {
    const std::map<Persistence, std::string> present_after{{Persistence::proc, "000"},
                                                           {Persistence::app, "100"},
                                                           {Persistence::session, "110"},
                                                           {Persistence::indef, "111"}};
    for (const auto& [persistence, expected] : present_after) {
        Head ending(files, concat("c", expected));
        ASSERT_EQ(ending.publish(first, "v", Range::global, persistence), "done");
        std::string present;
        const auto look = [&] {
            ending.disk.finish();
            present += other.lookup(tool) == "v" ? '1' : '0';
        };
        ending.service.process_ended(first.process);
        look();
        ending.service.job_ended(1);
        look();
        ending.service.session_ended();
        look();
        EXPECT_EQ(present, expected) << word_for(persistence);
    }
}

TEST_F(Names, ARetriedRankIsANewPublisher) {
    head.publish(first, "old");
    head.service.job_ended(1);
    EXPECT_EQ(head.publish(first, "new", Range::session, Persistence::app), "done");
    EXPECT_EQ(head.publish(tool, "late"), "exists");
    head.service.job_ended(1);
    EXPECT_EQ(head.lookup(tool), "not found");
}

TEST_F(Names, AReplacedPublisherEndsWithoutTouchingItsSuccessor) {
    for (const auto range : {Range::session, Range::global}) {
        head.publish(first, "old", range, Persistence::app);
        head.service.process_ended(first.process);
        EXPECT_EQ(head.publish(tool, "new", range), "done");
        head.service.job_ended(1);
        EXPECT_EQ(head.lookup(tool), "new");
        head.unpublish(tool);
    }
}

TEST_F(Names, AnotherMachinesNameYieldsOnlyToReplace) {
    other.publish(first, "far", Range::global);
    files["n"].publication.alive.reset();
    EXPECT_EQ(head.publish(first, "near", Range::global), "exists");
    EXPECT_EQ(head.publish(first, "near", Range::global, Persistence::session, true), "done");
}

TEST_F(Names, ANamesakeInAnotherSessionIsNotThePublisher) {
    other.publish(first, "theirs", Range::global);
    EXPECT_EQ(head.publish(first, "ours", Range::global, Persistence::session, true), "exists");
    EXPECT_EQ(head.unpublish(first), "not owner");
}

TEST_F(Names, APublisherThatDiesAtAnyStepLeavesNothing) {
    for (JobId steps = 0; steps < 3; ++steps) {
        const Caller dying{{10 + steps, 0}};
        head.start(dying, Method::publish,
                   Publish{"n", "v", false, Range::global, Persistence::proc});
        for (JobId step = 0; step < steps; ++step) head.disk.step();
        head.service.process_ended(dying.process);
        head.disk.finish();
        EXPECT_TRUE(files.empty()) << steps;
    }
}

TEST_F(Names, FirstReadServesTheOldestWaiterStillThere) {
    for (const auto range : {Range::session, Range::global}) {
        const auto blind = head.wait(other_job_here, Range::nspace);
        const auto abandoned = head.wait(tool);
        const auto gone = head.wait(other_job_elsewhere);
        const auto oldest = head.wait(same_job_elsewhere);
        const auto youngest = head.wait(other_job_here);
        head.service.abandon(abandoned);
        head.service.client_left(gone.client);
        head.publish(first, "1", range, Persistence::first_read);
        EXPECT_EQ(head.answer(oldest), "1");
        EXPECT_EQ(head.answer(youngest), "held");
        head.publish(first, "2", range, Persistence::first_read);
        EXPECT_EQ(head.answer(youngest), "2");
        EXPECT_EQ(head.answer(abandoned), "timeout");
        EXPECT_EQ(head.answer(blind), "held");
        EXPECT_EQ(head.lookup(first), "not found");
    }
}

TEST_F(Names, AnAbandonedLookupLeavesAFirstReadName) {
    other.publish(first, "v", Range::global, Persistence::first_read);
    const auto call = head.start(tool, Method::lookup, Lookup{"n"});
    head.service.abandon(call);
    head.disk.finish();
    EXPECT_EQ(head.answer(call), "timeout");
    EXPECT_EQ(head.lookup(tool), "v");
}

TEST_F(Names, PollingStopsWithTheLastWaiter) {
    const auto call = head.wait(tool);
    other.publish(first, "v", Range::global);
    head.disk.end_pause();
    head.disk.finish();
    EXPECT_EQ(head.answer(call), "v");
    EXPECT_TRUE(head.disk.idle());
}

TEST_F(Names, AStalledDiskHoldsUpNoOtherName) {
    head.publish(first, "v");
    const auto stalled = head.start(tool, Method::lookup, Lookup{"elsewhere"});
    EXPECT_EQ(head.answer(head.start(tool, Method::lookup, Lookup{"n"})), "v");
    EXPECT_EQ(head.answer(stalled), "held");
}

TEST_F(Names, ThoseWhoPublishNothingCostTheDiskNothing) {
    head.publish(first, "v", Range::global);
    head.service.process_ended(other_job_here.process);
    head.service.job_ended(2);
    EXPECT_TRUE(head.disk.idle());
}

TEST_F(Names, RefusesNumbersThatNameNothing) {
    EXPECT_EQ(head.publish(first, "v", Range{9}), "invalid");
    EXPECT_EQ(head.publish(first, "v", Range::session, Persistence{9}), "invalid");
    EXPECT_EQ(head.lookup(first, Range{9}), "invalid");
    EXPECT_EQ(head.ask(first, Method{9}, Nothing{}), "invalid");
}

// Three sessions ask at once, and their disk work interleaves at random.
template <class Message>
std::multiset<std::string> race(Files& files, unsigned seed, Method method,
                                const Message& message) {
    std::array<Head, 3> heads{Head(files, "x"), Head(files, "y"), Head(files, "z")};
    std::vector<Call> calls;
    calls.reserve(heads.size());
    for (auto& head : heads) calls.push_back(head.start(tool, method, message));
    std::mt19937 random(seed);
    for (int step = 0; step < 200; ++step) heads.at(random() % heads.size()).disk.step();
    return {heads[0].answer(calls[0]), heads[1].answer(calls[1]), heads[2].answer(calls[2])};
}

TEST_F(Names, NoWaiterOutlivesAClientThatUsedOneNumberTwice) {
    Head head(files, "twice");
    const auto call = head.wait(tool);
    const auto again = encode(Lookup{"n", {}, true});
    EXPECT_THROW(head.service.handle(call, static_cast<std::uint8_t>(Method::lookup), again),
                 Error);
    head.service.client_left(call.client);
    head.disk.end_pause();
    head.disk.finish();
    EXPECT_TRUE(head.disk.idle());
}

TEST_F(Names, EveryRaceHasOneWinner) {
    using Answers = std::multiset<std::string>;
    const Publish publish{"n", "v", false, Range::global, Persistence::first_read};
    for (unsigned seed = 0; seed < 100; ++seed) {
        SCOPED_TRACE(seed);
        EXPECT_EQ(race(files, seed, Method::publish, publish),
                  (Answers{"done", "exists", "exists"}));
        files["n"].publication.alive = false;
        files["n"].stamp = "dead";
        EXPECT_EQ(race(files, seed, Method::publish, publish),
                  (Answers{"done", "exists", "exists"}));
        EXPECT_EQ(race(files, seed, Method::lookup, Lookup{"n"}),
                  (Answers{"v", "not found", "not found"}));
    }
}

}  // namespace
}  // namespace covey::names
