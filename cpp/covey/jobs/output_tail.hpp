// The latest lines that a session's ranks have written, as a terminal would leave them.
#pragma once

#include <cstddef>
#include <deque>
#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "covey/jobs/job_calls.hpp"

namespace covey::jobs {

inline constexpr std::size_t tail_lines = 10;
inline constexpr std::size_t tail_line_bytes = 400;
// Only so much of a chunk's end is looked at, so that a flood of output costs next to nothing.
inline constexpr std::size_t tail_window_bytes = tail_lines * tail_line_bytes;

class OutputTail {
public:
    struct Line {
        JobId job = 0;
        Rank rank = 0;
        Stream stream = Stream::out;
        std::string text;       // its start, if it is long
        bool open = true;       // it has no newline yet
        bool returned = false;  // a carriage return came last, so more text replaces it
    };

    void add(const Chunk& chunk);
    // Oldest first.
    [[nodiscard]] const std::deque<Line>& lines() const { return lines_; }

    // The last line of a rank's stderr that is not blank, until forget().
    [[nodiscard]] std::string last_complaint(JobId job, Rank rank) const;
    void forget(JobId job);

private:
    Line* open_line(const Chunk& source);
    void extend(const Chunk& source, std::string_view piece, bool ends);

    std::deque<Line> lines_;
    std::map<std::pair<JobId, Rank>, std::string> complaints_;
};

}  // namespace covey::jobs
