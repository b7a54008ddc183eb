// What this machine offers: its processors, its GPUs and its names.
//
// Only the helper program covey-topology links hwloc. Its answer for this machine is cached under
// $XDG_CACHE_HOME/covey, for one node and one boot.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "covey/mapping/hardware.hpp"

namespace covey::os {

// The CPUs that this process may use, and the GPUs that it may see.
mapping::Hardware describe_machine();

// An hwloc synthetic description, or the path of an hwloc XML file, with this machine's GPUs.
mapping::Hardware describe_topology(const std::string& topology);

// This whole machine as hwloc XML, which spares MPI libraries their own discovery. Nothing if there
// is nowhere to keep it.
std::optional<std::string> topology_xml_path();

// This machine's interface addresses, and its other names in /etc/hosts. No name server is asked.
std::vector<std::string> local_aliases();

}  // namespace covey::os
