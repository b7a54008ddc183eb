#include "covey/jobs/line_merger.hpp"

#include <algorithm>
#include <cstring>
#include <limits>
#include <utility>

namespace covey::jobs {
namespace {

std::size_t whole_lines_size(std::string_view bytes) {
    const auto* last = static_cast<const char*>(::memrchr(bytes.data(), '\n', bytes.size()));
    return last == nullptr ? 0 : static_cast<std::size_t>(last - bytes.data()) + 1;
}

void lower_to(std::optional<double>& deadline, double time) {
    deadline = std::min(deadline.value_or(time), time);
}

}  // namespace

LineMerger::Destination& LineMerger::destination_of(Stream stream) {
    return destinations_.at(options_.one_destination || stream == Stream::out ? 0 : 1);
}

void LineMerger::add(const Chunk& chunk, double now) {
    auto& destination = destination_of(chunk.stream);
    const Source source{chunk.job, chunk.rank, chunk.stream};
    const bool has_floor = destination.floor_taken && destination.open_line == source;
    auto bytes = chunk.bytes;
    if (bytes.empty()) {
        const auto held = destination.held.find(source);
        if (held != destination.held.end()) held->second.ended = true;
        if (has_floor) destination.floor_taken = false;
        if (has_floor || held != destination.held.end()) release(destination, now);
        return;
    }

    const auto whole = whole_lines_size(bytes);
    if (has_floor && whole == 0) {
        emit(destination, source, bytes);
        return;
    }
    if (whole > 0 && (has_floor || !destination.floor_taken)) {
        if (auto begun = destination.held.extract(source)) {
            destination.held_bytes -= begun.mapped().bytes.size();
            emit(destination, source, begun.mapped().bytes);
        }
        emit(destination, source, bytes.substr(0, whole));
        bytes.remove_prefix(whole);
        destination.floor_taken = false;
    }
    if (!bytes.empty()) hold(destination, source, bytes, now);
    if (has_floor) release(destination, now);
}

void LineMerger::hold(Destination& destination, const Source& source, std::string_view bytes,
                      double now) {
    auto& held = destination.held.try_emplace(source, Held{.since = now}).first->second;
    held.bytes += bytes;
    destination.held_bytes += bytes.size();
    const bool waits = destination.floor_taken;
    lower_to(destination.due,
             held.since + (waits ? floor_wait_seconds : partial_line_wait_seconds));
    if (waits ? destination.held_bytes > max_held_output_bytes
              : held.bytes.size() > max_partial_line_bytes) {
        destination.floor_taken = false;
        release(destination, now);
    }
}

// Writes what may go once nobody has the floor, and gives the floor to the oldest partial line.
void LineMerger::release(Destination& destination, double now) {
    if (destination.floor_taken) return;
    auto next = destination.held.end();
    for (auto at = destination.held.begin(); at != destination.held.end();) {
        auto& [source, held] = *at;
        const auto size = held.ended ? held.bytes.size() : whole_lines_size(held.bytes);
        if (size > 0) {
            emit(destination, source, std::string_view(held.bytes).substr(0, size));
            held.bytes.erase(0, size);
            held.since = now;
            destination.held_bytes -= size;
        }
        const bool due = now >= held.since + partial_line_wait_seconds ||
                         held.bytes.size() > max_partial_line_bytes;
        if (due && !held.bytes.empty() &&
            (next == destination.held.end() || held.since < next->second.since)) {
            next = at;
        }
        at = held.bytes.empty() ? destination.held.erase(at) : std::next(at);
    }
    if (next != destination.held.end()) {
        emit(destination, next->first, next->second.bytes);
        destination.held_bytes -= next->second.bytes.size();
        destination.held.erase(next);
        destination.floor_taken = true;
    }
    destination.due.reset();
    for (const auto& [source, held] : destination.held) {
        lower_to(destination.due, destination.floor_taken ? now + floor_wait_seconds
                                                          : held.since + partial_line_wait_seconds);
    }
}

void LineMerger::advance(double now) {
    for (auto& destination : destinations_) {
        if (!destination.due || now < *destination.due) continue;
        if (std::exchange(destination.floor_taken, false)) {
            // These have waited long enough, and taking turns would cost a second for each.
            for (auto& [source, held] : destination.held) {
                held.ended = held.ended || whole_lines_size(held.bytes) == 0;
            }
        }
        release(destination, now);
    }
}

std::optional<double> LineMerger::deadline() const {
    std::optional<double> earliest;
    for (const auto& destination : destinations_) {
        if (destination.due) lower_to(earliest, *destination.due);
    }
    return earliest;
}

void LineMerger::flush() {
    for (auto& destination : destinations_) {
        for (auto& [source, held] : destination.held) held.ended = true;
        destination.floor_taken = false;
        release(destination, std::numeric_limits<double>::max());
    }
}

void LineMerger::say(std::string_view line) {
    auto& destination = destination_of(Stream::err);
    write_(Stream::err, concat(destination.open_line ? "\n" : "", line, '\n'));
    destination.open_line.reset();
    destination.floor_taken = false;
}

void LineMerger::emit(Destination& destination, const Source& source, std::string_view bytes) {
    const auto& [job, rank, stream] = source;
    bool at_line_start = destination.open_line != source;
    if (destination.open_line && at_line_start && (options_.end_lines || options_.tag)) {
        write_(std::get<Stream>(*destination.open_line), "\n");
    }
    destination.open_line = bytes.back() == '\n' ? std::nullopt : std::optional(source);
    if (!options_.tag) {
        write_(stream, bytes);
        return;
    }
    const auto tag = concat('[', job == options_.tag ? "" : concat(job, '.'), rank, "] ");
    std::string tagged;
    for (; !bytes.empty(); at_line_start = true) {
        const auto line = bytes.substr(0, std::min(bytes.find('\n'), bytes.size() - 1) + 1);
        if (at_line_start) tagged += tag;
        tagged += line;
        bytes.remove_prefix(line.size());
    }
    write_(stream, tagged);
}

}  // namespace covey::jobs
