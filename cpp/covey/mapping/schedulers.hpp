// Reads what batch schedulers tell a job about its hosts. Mistakes throw Error(invalid_argument).
#pragma once

#include <string_view>
#include <vector>

#include "covey/mapping/host_list.hpp"

namespace covey::mapping {

// A node list such as "n[1-3]" and counts such as "4,2(x2)". Without counts, a slot for each core.
std::vector<Mention> parse_slurm(std::string_view nodes, std::string_view counts);

// One line for each slot: PBS_NODEFILE and LSB_DJOB_HOSTFILE.
std::vector<Mention> parse_node_file(std::string_view text, std::string_view file_name);

// LSB_MCPU_HOSTS: "n1 4 n2 2".
std::vector<Mention> parse_lsf_counts(std::string_view text);
// LSB_HOSTS: "n1 n1 n2".
std::vector<Mention> parse_lsf_names(std::string_view text);

// PE_HOSTFILE: a line has the host, its slots, the queue and a processor range.
std::vector<Mention> parse_grid_engine(std::string_view text, std::string_view file_name);

}  // namespace covey::mapping
