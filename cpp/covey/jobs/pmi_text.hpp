// The text of PMI-1, the protocol between MPICH and its launcher.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "covey/jobs/launch.hpp"
#include "covey/jobs/spec.hpp"

namespace covey::jobs {

// A client reads each reply into 1,024 bytes, which must hold the words around the value too.
inline constexpr std::size_t max_pmi_reply_value_bytes = 960;

// The value of " key=" in a one-line request; empty if it is absent. Clients escape nothing, so a
// value with spaces is told apart only by what follows it: " next=", or the line's end if `next`
// is empty.
std::string_view pmi_field(std::string_view line, std::string_view key, std::string_view next = {});

// Which ranks share a node, as "(vector,(first node,nodes,ranks on each),...)". Empty if that
// takes too many words, and then the ranks compare host names instead.
std::string pmi_process_mapping(const Layout& layout);

// Adds one app, from its "mcmd=spawn" block, to a job. Returns whether the job is now complete.
bool add_pmi_spawn_block(Spec& spec, std::string_view block, std::string_view parent_cwd);

}  // namespace covey::jobs
