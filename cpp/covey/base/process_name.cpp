#include "covey/base/process_name.hpp"

#include "covey/base/error.hpp"

namespace covey {
namespace {

std::optional<std::uint32_t> parse_name_field(std::string_view text) {
    if (text == "*") return ProcessName::any;
    const auto number = parse_number<std::uint32_t>(text);
    return number && *number < ProcessName::any ? number : std::nullopt;
}

std::string name_field_text(std::uint32_t field) {
    if (field == ProcessName::any) return "*";
    return field == ProcessName::invalid ? "invalid" : std::to_string(field);
}

bool name_fields_match(std::uint32_t left, std::uint32_t right) {
    if (left == ProcessName::invalid || right == ProcessName::invalid) return false;
    return left == right || left == ProcessName::any || right == ProcessName::any;
}

}  // namespace

ProcessName ProcessName::parse(std::string_view text) {
    const auto pieces = split(text, '.');
    const auto job = parse_name_field(pieces.front());
    const auto rank = parse_name_field(pieces.back());
    if (pieces.size() != 2 || !job || !rank) {
        fail(Code::invalid_argument, quote(text),
             " is not a process name; write JOB.RANK, such as 3.0 or 3.*");
    }
    return {*job, *rank};
}

std::string ProcessName::text() const {
    return concat(name_field_text(job), '.', name_field_text(rank));
}

bool ProcessName::matches(const ProcessName& other) const {
    return name_fields_match(job, other.job) && name_fields_match(rank, other.rank);
}

}  // namespace covey
