// Where a program was told, when it was linked, to look for its libraries.
#pragma once

#include <string>
#include <vector>

namespace covey::os {

// The folders of its RPATH or RUNPATH. None for a script, or for a file that cannot be read.
std::vector<std::string> run_path_of(const std::string& program);

}  // namespace covey::os
