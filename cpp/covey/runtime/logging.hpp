#pragma once

namespace covey::runtime {

// Sends base/log.hpp's messages to stderr, from the level that the log_level setting names.
void start_logging();

}  // namespace covey::runtime
