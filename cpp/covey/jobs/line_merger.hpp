// Merges the output of many ranks into stdout and stderr, keeping lines whole.
//
// Whole lines pass at once. A partial line waits a moment for its end and is then shown, since it
// may be a prompt or a progress bar. Its rank then has the floor: the others are held back until
// it ends the line, or for a second at most. Unless asked to, the merger adds no byte of its own.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <tuple>

#include "covey/base/limits.hpp"
#include "covey/jobs/job_calls.hpp"

namespace covey::jobs {

inline constexpr double partial_line_wait_seconds = 0.05;
inline constexpr double floor_wait_seconds = 1;
inline constexpr std::size_t max_partial_line_bytes = 256 * kibibyte;  // shown without waiting
inline constexpr std::size_t max_held_output_bytes = 64 * mebibyte;    // takes the floor away

class LineMerger {
public:
    struct Options {
        // Begins each line with "[rank] ", or "[job.rank] " for other jobs than this one.
        std::optional<JobId> tag;
        bool one_destination = false;  // stdout and stderr are the same file or terminal
        bool end_lines = false;        // ends an unfinished line before another rank's output
    };
    using Write = std::function<void(Stream, std::string_view)>;

    LineMerger(Options options, Write write) : options_(options), write_(std::move(write)) {}

    // Times are seconds on any steady clock.
    void add(const Chunk& chunk, double now);
    void advance(double now);
    // When to call advance().
    [[nodiscard]] std::optional<double> deadline() const;
    // Writes all that is held.
    void flush();
    // Writes a line of covey's own to stderr, at the start of a line.
    void say(std::string_view line);

private:
    using Source = std::tuple<JobId, Rank, Stream>;
    struct Held {
        std::string bytes;
        double since = 0;
        bool ended = false;
    };
    struct Destination {
        std::map<Source, Held> held;
        std::size_t held_bytes = 0;
        std::optional<Source> open_line;  // who wrote the unfinished line that ends the output
        bool floor_taken = false;         // by that source
        std::optional<double> due;
    };

    Destination& destination_of(Stream stream);
    void hold(Destination& destination, const Source& source, std::string_view bytes, double now);
    void release(Destination& destination, double now);
    void emit(Destination& destination, const Source& source, std::string_view bytes);

    Options options_;
    Write write_;
    std::array<Destination, 2> destinations_;
};

}  // namespace covey::jobs
