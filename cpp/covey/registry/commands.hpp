// What each command does to the store and the watches, within an open transaction.
#pragma once

#include <string>

#include "covey/registry/messages.hpp"
#include "covey/registry/store.hpp"
#include "covey/registry/watches.hpp"

namespace covey::registry {

// Runs any command but Wait, and adds its result to `result`. If it throws, the caller rolls back.
void run_command(Store& store, Watches& watches, const Call& call, Command& command, bool in_batch,
                 std::string& result);

}  // namespace covey::registry
