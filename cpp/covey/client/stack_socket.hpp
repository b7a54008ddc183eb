// Where a rank answers the question of what it is doing.
#pragma once

#include <functional>
#include <string>

#include "covey/jobs/stacks.hpp"

namespace covey::client {

// Listens for the rest of the process's life, though not in a forked child. `describe` runs on a
// thread of its own, so none of the rank's threads is interrupted.
void answer_for_stacks(const std::string& job_folder, Rank rank,
                       std::function<jobs::OwnStacks()> describe);

// What Python's faulthandler wrote, without the threads' ids.
std::string without_thread_ids(std::string_view dump);

}  // namespace covey::client
