// Says what is wrong with a word that covey does not know, and what to type in its place.
#pragma once

#include <string_view>

#include "covey/cli/command.hpp"

namespace covey::cli {

// `under` is "names" for a mistake in "names publish".
[[noreturn]] void refuse_command(std::string_view word, std::string_view under = "");
// `typed` has its dashes.
[[noreturn]] void refuse_flag(const Command& command, std::string_view typed);

}  // namespace covey::cli
