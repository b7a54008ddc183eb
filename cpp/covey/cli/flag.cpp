#include "covey/cli/flag.hpp"

#include <algorithm>

#include "covey/base/error.hpp"

namespace covey::cli {

std::uint32_t Given::count(std::uint32_t least) const {
    const auto number = parse_number<std::uint32_t>(value);
    if (!number && parse_number<double>(value) > UINT32_MAX) {
        refuse(concat("a whole number, at most ", UINT32_MAX));
    }
    if (!number || *number < least) refuse(concat("a whole number, ", least, " or more"));
    return *number;
}

double Given::seconds() const {
    const auto number = parse_number<double>(value);
    if (number && *number >= 0 && *number <= jobs::max_seconds) return *number;
    refuse(number > jobs::max_seconds ? "a number of seconds, at most 1e9"
                                      : "a number of seconds, such as 30 or 0.5");
}

std::size_t Given::choice(std::string_view words) const {
    const auto choices = split(words, ' ');
    const auto found = std::ranges::find(choices, lower(value));
    if (found == choices.end()) refuse("one of " + join({choices.begin(), choices.end()}, ", "));
    return static_cast<std::size_t>(found - choices.begin());
}

void Given::refuse(std::string_view wanted) const {
    fail(Code::invalid_argument, flag, " needs ", wanted, ", not ", quote(value));
}

}  // namespace covey::cli
