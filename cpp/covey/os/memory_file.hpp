// Files that have no name and live in memory, for handing over more than a pipe holds.
#pragma once

#include <string>
#include <string_view>

#include "covey/os/descriptor.hpp"

namespace covey::os {

Descriptor memory_file(std::string_view contents = {});
// All that the file holds. It is empty afterwards.
std::string take_contents(int file);

}  // namespace covey::os
