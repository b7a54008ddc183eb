#include <gtest/gtest.h>

#include <algorithm>

#include "covey/jobs/peer_calls.hpp"
#include "simulation.hpp"

namespace covey::control {
namespace {

using jobs::Method;
using jobs::Reason;
using jobs::State;

// Two nodes of two cores.
class SimulatedHead : public testing::Test {
protected:
    JobId submit(jobs::Spec spec) { return world.submit(script, std::move(spec)); }
    jobs::Status status(JobId job) {
        return decode<jobs::Status>(world.call(script, Method::status, encode(jobs::JobRef{job})));
    }
    jobs::Failure failure(JobId job) {
        world.run_to_the_end();
        return status(job).failure.value_or(jobs::Failure{.message = "none"});
    }
    std::uint64_t arrive(ClientId rank, std::string_view data = {}) {
        return world.start(rank, ServiceId::peers,
                           static_cast<std::uint8_t>(jobs::PeerMethod::gather),
                           encode(jobs::Gather{.data = data}));
    }
    Error error_of(std::uint64_t call) { return world.answers.at(call).error.value_or(Error{}); }

    Simulation world{1, 2, 2};
    ClientId script = world.join();
};

TEST_F(SimulatedHead, StartsJobsInOrderWhileHeldOnesBlockNobody) {
    auto held = scripted("sleep", 1, 0);
    held.hold = true;
    submit(held);
    const JobId three = submit(scripted("sleep", 1, 0, 3));
    const JobId four = submit(scripted("sleep", 1, 0, 4));
    const JobId one = submit(scripted("sleep", 1, 0));
    EXPECT_EQ(status(three).state, State::running);
    EXPECT_EQ(status(one).state, State::queued);
    world.run_to_the_end();
    EXPECT_GE(status(one).started, status(four).ended);
}

TEST_F(SimulatedHead, BlamesTheFirstFailureAndKillsAfterTheGrace) {
    auto spec = scripted("stubborn", 100, 3, 4);
    spec.grace_seconds = 5;
    const JobId job = submit(spec);
    EXPECT_EQ(failure(job).message, "rank 0 on n0 exited with status 3");
    EXPECT_EQ(status(job).ranks.at(3).signal, SIGKILL);
    EXPECT_NEAR(status(job).duration_seconds, 105, 0.2);
}

TEST_F(SimulatedHead, LimitsEachAttemptAndRetriesUnderOneId) {
    auto spec = scripted("sleep", 100, 0);
    spec.timeout_seconds = 2;
    spec.retries = 2;
    const JobId job = submit(spec);
    EXPECT_EQ(failure(job).returncode, jobs::exit_status::timed_out);
    EXPECT_EQ(status(job).attempts, 3);
}

TEST_F(SimulatedHead, FailsALongChainOfDependentsWithoutRecursing) {
    JobId last = submit(scripted("sleep", 1, 1));
    for (int link = 0; link < 5000; ++link) {
        auto spec = scripted("sleep", 1, 0);
        spec.after = {last};
        last = submit(spec);
    }
    EXPECT_EQ(failure(last).reason, Reason::dependency);
}

TEST_F(SimulatedHead, StartsANestedJobWhenEveryRunningJobMayWaitForOne) {
    const JobId outer = submit(scripted("sleep", 100, 0, 4));
    const JobId inner = world.submit(world.join({outer, 0}), scripted("sleep", 1, 0));
    world.run_for(2);
    EXPECT_EQ(status(inner).state, State::done);
}

TEST_F(SimulatedHead, StartsWhatANestedJobIsToRunAfter) {
    const JobId outer = submit(scripted("sleep", 100, 0, 4));
    auto spec = scripted("sleep", 1, 0);
    spec.after = {submit(spec)};
    const JobId inner = world.submit(world.join({outer, 0}), spec);
    world.run_for(3);
    EXPECT_EQ(status(inner).state, State::done);
}

TEST_F(SimulatedHead, ADrainCancelsJobsThatAreHeldAfterItBegan) {
    submit(scripted("sleep", 1, 0));
    const auto drained =
        world.start(script, ServiceId::jobs, static_cast<std::uint8_t>(Method::drain), {});
    auto late = scripted("sleep", 1, 0);
    late.hold = true;
    const JobId held = submit(late);
    world.run_to_the_end();
    EXPECT_EQ(status(held).state, State::cancelled);
    EXPECT_TRUE(world.answers.contains(drained));
}

TEST_F(SimulatedHead, ASpawnedJobsFailureIsItsParents) {
    const JobId parent = submit(scripted("sleep", 100, 0));
    auto child = scripted("sleep", 1, 7);
    child.spawn.emplace();
    world.start(world.join({parent, 0}), ServiceId::jobs, static_cast<std::uint8_t>(Method::submit),
                encode(jobs::Submit{child}));
    EXPECT_EQ(failure(parent).returncode, 7);
}

TEST_F(SimulatedHead, ALostNodeCostsItsOwnJobsAndThoseThatNoLongerFit) {
    const JobId first = submit(scripted("sleep", 10, 0, 2));
    const JobId second = submit(scripted("sleep", 10, 0, 2));
    const JobId wide = submit(scripted("sleep", 10, 0, 4));
    world.run_for(1);
    world.lose_node(1);
    EXPECT_EQ(failure(second).node, "n1");
    EXPECT_EQ(failure(wide).reason, Reason::lost);
    EXPECT_EQ(status(first).state, State::done);
}

TEST_F(SimulatedHead, ABarrierGathersByRankAndNamesWhoIsMissingOrHasEnded) {
    const JobId job = submit(scripted("sleep", 10, 0, 3));
    const std::array ranks{world.join({job, 0}), world.join({job, 1}), world.join({job, 2})};
    const auto early = arrive(ranks[1]);
    world.abandon(ranks[1], ServiceId::peers, early);
    EXPECT_EQ(error_of(early).details, (std::vector<std::uint64_t>{0, 2}));

    const auto met = arrive(ranks[2], "c");
    arrive(ranks[0], "a");
    EXPECT_FALSE(world.answers.contains(met));
    arrive(ranks[1], "b");
    EXPECT_EQ(decode<jobs::Gathered>(world.answers.at(met).body).data,
              (std::vector<std::string_view>{"a", "b", "c"}));

    const auto stranded = arrive(ranks[1]);
    world.run_for(11);
    EXPECT_EQ(error_of(stranded).code, Code::peer_failed);
    EXPECT_EQ(error_of(stranded).details, std::vector<std::uint64_t>{0});
}

jobs::Spec random_spec(std::mt19937& random, JobId jobs_so_far) {
    const auto one_in = [&](unsigned count) { return random() % count == 0; };
    const char* script = one_in(4) ? "stubborn" : "sleep";
    auto spec = scripted(one_in(12) ? "missing" : script, static_cast<double>(random() % 100) / 50,
                         one_in(4) ? 3 : 0, random() % 5);
    spec.retries = random() % 2;
    spec.grace_seconds = static_cast<double>(random() % 3);
    spec.hold = one_in(10);
    spec.continue_on_failure = one_in(5);
    if (one_in(5)) spec.timeout_seconds = 1;
    if (one_in(15)) spec.output_dir = "/full";
    if (jobs_so_far > 0 && one_in(4))
        spec.after = {static_cast<JobId>(1 + (random() % jobs_so_far))};
    return spec;
}

// Returns how many jobs there are now.
JobId do_something(Simulation& world, ClientId script, JobId jobs_so_far) {
    auto& random = world.random;
    const auto job = static_cast<JobId>(1 + (random() % (jobs_so_far + 1)));
    auto spec = random_spec(random, jobs_so_far);
    try {
        switch (random() % 12) {
            case 0: world.call(script, Method::cancel, encode(jobs::JobRef{job})); break;
            case 1: world.call(script, Method::release, encode(jobs::JobRef{job})); break;
            case 2:
                world.call(script, Method::terminate, encode(jobs::Signal{job, SIGTERM}));
                break;
            case 3:
                if (random() % 5 == 0) world.lose_node(random() % 3);
                break;
            case 4: world.submit(world.join({job, 0}), spec); break;
            case 5:
                spec.spawn.emplace();
                world.start(world.join({job, 0}), ServiceId::jobs,
                            static_cast<std::uint8_t>(Method::submit),
                            encode(jobs::Submit{spec, 1}));
                break;
            default: world.submit(script, spec);
        }
    } catch (const Error& error) {
        EXPECT_TRUE(error.code == Code::not_found || error.code == Code::mapping) << error.message;
    }
    return static_cast<JobId>(
        decode<std::vector<jobs::Status>>(world.call(script, Method::list, {})).size());
}

void check_blame(const jobs::Status& job) {
    if (job.state == State::done) {
        EXPECT_TRUE(
            std::ranges::all_of(job.ranks, [](const auto& rank) { return rank.returncode == 0; }));
    } else if (job.failure && job.failure->reason == Reason::rank) {
        // Only rank 0 fails by itself. A spawned job's failure names no rank of its parent.
        EXPECT_EQ(job.failure->rank.value_or(0), 0);
        EXPECT_EQ(job.failure->returncode, 3);
    }
}

// COVEY_TEST_SEEDS sets how many seeds to try.
TEST(SimulatedFaults, EveryJobEndsOnceAndGivesEverythingBack) {
    const char* wanted = std::getenv("COVEY_TEST_SEEDS");
    const unsigned seeds = wanted != nullptr ? std::stoul(wanted) : 300;
    for (unsigned seed = 0; seed < seeds && !HasFailure(); ++seed) {
        SCOPED_TRACE(concat("seed ", seed));
        Simulation world(seed, 3, 2);
        const ClientId script = world.join();
        JobId count = 0;
        for (int step = 0; step < 40; ++step) {
            count = do_something(world, script, count);
            world.run_for(world.random() % 2 == 0 ? 0.002 : 0.4);
        }
        const auto drained =
            world.start(script, ServiceId::jobs, static_cast<std::uint8_t>(Method::drain), {});
        world.run_to_the_end();

        EXPECT_TRUE(world.answers.contains(drained));
        EXPECT_EQ(world.violations, std::vector<std::string>{});
        for (JobId job = 1; job <= count; ++job)
            EXPECT_EQ(world.ended.count(job), 1) << "job " << job;
        for (const auto& [id, job] : world.ended) check_blame(job);
        for (const auto& node :
             decode<std::vector<jobs::NodeStatus>>(world.call(script, Method::nodes, {}))) {
            EXPECT_EQ(node.slots_in_use, 0) << node.name;
        }
    }
}

}  // namespace
}  // namespace covey::control
