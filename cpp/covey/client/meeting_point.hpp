// A barrier in shared memory, for ranks that come at nearly the same moment.
//
// It counts only ranks that are looking at it. One that gives up takes itself off the count and
// diverts the others, and all of them then meet at the head, which alone knows of timeouts and of
// ranks that have ended.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>

#include "covey/base/process_name.hpp"

namespace covey::client {

class MeetingPoint {
public:
    static constexpr std::uint32_t max_ranks = 2048;

    // Whether all ranks met here. `wait` pauses between looks, and gives false to give up.
    bool meet(Rank rank, std::uint32_t size, const std::function<bool()>& wait);
    // Sends those who wait here, and those who come later, to the head.
    void divert() { state_.fetch_or(diverted); }
    // For after a meeting at the head.
    void reopen() { state_.fetch_and(~diverted); }

private:
    bool count_in_and_wait(std::uint32_t size, const std::function<bool()>& wait);

    // From the top: the meetings so far, this flag, and the count of waiting ranks.
    static constexpr std::uint64_t one_meeting = std::uint64_t{1} << 32U;
    static constexpr std::uint64_t diverted = one_meeting / 2;

    std::atomic<std::uint64_t> state_;
    // So that two threads or processes of one rank are not taken for two ranks.
    alignas(64) std::array<std::atomic<bool>, max_ranks> present_;
};

}  // namespace covey::client
