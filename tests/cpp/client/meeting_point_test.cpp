#include "covey/client/meeting_point.hpp"

#include <gtest/gtest.h>

#include <barrier>
#include <random>
#include <thread>
#include <vector>

namespace covey::client {
namespace {

bool give_up() { return false; }

TEST(MeetingPoint, TheLastToComeReleasesThoseWhoWait) {
    MeetingPoint point{};
    bool last_passed = false;
    EXPECT_TRUE(point.meet(0, 2, [&] { return last_passed = point.meet(1, 2, give_up); }));
    EXPECT_TRUE(last_passed);
}

TEST(MeetingPoint, OneWhoGivesUpDivertsTheOthersAndIsNotCounted) {
    MeetingPoint point{};
    EXPECT_FALSE(point.meet(0, 2, give_up));
    EXPECT_FALSE(point.meet(1, 2, []() -> bool { throw std::logic_error("it waits in vain"); }));
    point.reopen();
    EXPECT_FALSE(point.meet(1, 2, give_up));
}

TEST(MeetingPoint, ARankThatComesTwiceIsNotTwoRanks) {
    MeetingPoint point{};
    bool twin_passed = true;
    EXPECT_FALSE(point.meet(0, 2, [&] {
        twin_passed = point.meet(0, 2, give_up);
        return true;
    }));
    EXPECT_FALSE(twin_passed);
}

TEST(MeetingPoint, EveryRoundIsPassedByAllHereOrByAllAtTheHead) {
    constexpr std::uint32_t size = 2;  // more would seldom be running at once
    constexpr std::uint32_t rounds = 3000;
    MeetingPoint point{};
    std::barrier head(size);
    std::atomic<std::uint32_t> arrivals = 0;
    std::array<std::vector<bool>, size> met_here;
    const auto take_part = [&](Rank rank) {
        std::minstd_rand random(rank + 1);
        for (std::uint32_t round = 1; round <= rounds; ++round) {
            ++arrivals;
            auto looks = random() % 2000;
            met_here[rank].push_back(point.meet(rank, size, [&] { return looks-- > 0; }));
            if (!met_here[rank].back()) {
                head.arrive_and_wait();
                point.reopen();
            }
            EXPECT_GE(arrivals, round * size);
        }
    };
    {
        std::vector<std::jthread> ranks;
        ranks.reserve(size);
        for (Rank rank = 0; rank < size; ++rank) ranks.emplace_back(take_part, rank);
    }
    for (const auto& each : met_here) EXPECT_EQ(each, met_here.front());
}

}  // namespace
}  // namespace covey::client
