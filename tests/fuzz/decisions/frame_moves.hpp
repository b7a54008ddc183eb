// The form of the frames fuzzer's input.
#pragma once

#include <array>

#include "../fuzz.hpp"
#include "covey/base/process_name.hpp"

namespace covey::fuzz {

// Two tools, the ranks of the job that is running, and those of the next job.
inline constexpr std::array<ProcessName, 6> actors{{{}, {}, {1, 0}, {1, 1}, {2, 0}, {2, 1}}};

// A request's envelope as plain bytes, so that its body can change size freely.
struct Move {
    enum Kind : std::uint8_t {
        request,
        abandon,
        whole_message,
        other_link,
        leave,
        wait,
        lose_node
    };

    std::uint8_t actor = 0;
    Kind kind = request;
    std::uint8_t id = 0;
    std::uint8_t service = 0;
    std::uint8_t method = 0;
};

// Short conversations that between them use every service.
Seeds frame_seeds();

}  // namespace covey::fuzz
