#include "covey/jobs/output_tail.hpp"

#include <algorithm>

#include "covey/base/text.hpp"

namespace covey::jobs {

void OutputTail::add(const Chunk& chunk) {
    auto rest =
        chunk.bytes.substr(chunk.bytes.size() - std::min(chunk.bytes.size(), tail_window_bytes));
    bool mid_line = rest.size() < chunk.bytes.size();
    for (std::size_t at = rest.size(), seen = 0; at > 1; --at) {
        if (rest[at - 2] == '\n' && ++seen == tail_lines) {
            rest.remove_prefix(at - 1);
            mid_line = false;
            break;
        }
    }
    if (chunk.bytes.empty() || rest.size() < chunk.bytes.size()) {
        if (Line* line = open_line(chunk)) line->open = false;
    }
    if (mid_line) extend(chunk, "…", false);
    while (!rest.empty()) {
        const auto end = std::min(rest.find('\n'), rest.size());
        extend(chunk, rest.substr(0, end), end < rest.size());
        rest.remove_prefix(std::min(end + 1, rest.size()));
    }
}

OutputTail::Line* OutputTail::open_line(const Chunk& source) {
    const auto found = std::ranges::find_if(lines_, [&](const Line& line) {
        return line.open && line.job == source.job && line.rank == source.rank &&
               line.stream == source.stream;
    });
    return found == lines_.end() ? nullptr : &*found;
}

void OutputTail::extend(const Chunk& source, std::string_view piece, bool ends) {
    Line* line = open_line(source);
    if (line == nullptr) {
        if (lines_.size() == tail_lines) lines_.pop_front();
        line = &lines_.emplace_back(Line{source.job, source.rank, source.stream});
    }
    auto shown = piece.substr(0, piece.find_last_not_of('\r') + 1);
    if (!shown.empty()) {
        const auto overwritten = shown.rfind('\r') + 1;
        if (overwritten > 0 || line->returned) line->text.clear();
        line->text += shown.substr(overwritten, tail_line_bytes - line->text.size());
    }
    line->returned = piece.ends_with('\r');
    line->open = !ends;
    if (source.stream == Stream::err && !trim(line->text).empty()) {
        complaints_[{source.job, source.rank}] = line->text;
    }
}

std::string OutputTail::last_complaint(JobId job, Rank rank) const {
    const auto found = complaints_.find({job, rank});
    return found == complaints_.end() ? std::string() : found->second;
}

void OutputTail::forget(JobId job) {
    complaints_.erase(complaints_.lower_bound({job, 0}), complaints_.lower_bound({job + 1, 0}));
}

}  // namespace covey::jobs
