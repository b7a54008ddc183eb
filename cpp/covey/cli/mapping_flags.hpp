// The flags that choose hosts and place ranks.
#pragma once

#include "covey/cli/flag.hpp"

namespace covey::cli {

// For `run`, `map`, `submit` and `start`: hosts, hostfile and slots.
Flags host_flags();
// For `run`, `map` and `submit`: everything that places ranks, apart from -n.
Flags mapping_flags();
// Called once, when the whole command line has been read and joins_session and tenancy are set.
// For `start`, session.detach is true.
void settle_mapping(RunOptions& options);

}  // namespace covey::cli
