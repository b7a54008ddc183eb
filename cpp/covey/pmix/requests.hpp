// What libpmix asks of its host. Each request becomes calls to the head, made as the rank.
#pragma once

#include "covey/base/error.hpp"
#include "covey/base/process_name.hpp"
#include "covey/pmix/abi.hpp"

namespace covey::pmix {

// Connecting, finalizing, aborting, spawning and error text.
void add_life_requests(abi::ServerModule& module);
// Fences, connecting jobs, groups, and the endpoints of ranks on other nodes.
void add_collective_requests(abi::ServerModule& module);
// Publish, lookup and unpublish.
void add_name_requests(abi::ServerModule& module);

// Leaves a rank's endpoints with the head once it has committed them, for other nodes to fetch.
void share_endpoints(const abi::Proc& proc);

// Its job is invalid for a namespace that is not covey's.
ProcessName process_name_of(const abi::Proc& proc);
// `error` is null on success.
abi::Status status_of(const Error* error);

}  // namespace covey::pmix
