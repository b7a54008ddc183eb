// The `covey` command as users meet it.
#pragma once

#include <string>
#include <vector>

namespace covey::cli {

// Returns the exit status, having reported any error. If arguments[0] names a link called mpirun
// or mpiexec, the command is `run`.
int main(std::vector<std::string> arguments);

}  // namespace covey::cli
