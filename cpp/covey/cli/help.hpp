// Help and shell completion, both made from the tables of commands and flags.
#pragma once

#include "covey/cli/command.hpp"

namespace covey::cli {

void print_overview();
void print_help(const Command& command);
void print_version();

}  // namespace covey::cli
