#include "covey/client/meeting_point.hpp"

namespace covey::client {

bool MeetingPoint::meet(Rank rank, std::uint32_t size, const std::function<bool()>& wait) {
    if (present_.at(rank).exchange(true)) {
        divert();
        return false;
    }
    const bool met = count_in_and_wait(size, wait);
    present_[rank] = false;
    return met;
}

bool MeetingPoint::count_in_and_wait(std::uint32_t size, const std::function<bool()>& wait) {
    auto state = state_.load();
    for (;;) {
        if ((state & diverted) != 0) return false;
        const auto waiting = state % diverted;
        const bool is_last = waiting + 1 == size;
        if (state_.compare_exchange_weak(state,
                                         is_last ? state - waiting + one_meeting : state + 1)) {
            if (is_last) return true;
            break;
        }
    }
    const auto meeting = state / one_meeting;
    for (bool patient = true;;) {
        state = state_.load();
        if (state / one_meeting != meeting) return true;
        if (patient && (state & diverted) == 0) {
            patient = wait();
        } else if (state_.compare_exchange_weak(state, (state - 1) | diverted)) {
            return false;
        }
    }
}

}  // namespace covey::client
