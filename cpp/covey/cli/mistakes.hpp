// Says what is wrong with a word that covey does not know, and what to type in its place.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "covey/cli/command.hpp"

namespace covey::cli {

// `under` is "names" for a mistake in "names publish".
[[noreturn]] void refuse_command(std::string_view word, std::string_view under = "");
// For an option that stands before the command that has it. Otherwise it returns.
void refuse_early_flag(std::span<const std::string> words);
// `typed` has its dashes.
[[noreturn]] void refuse_flag(const Command& command, std::string_view typed);

}  // namespace covey::cli
