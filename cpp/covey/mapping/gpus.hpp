// Works out a node's GPUs as CUDA would name them, without CUDA.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace covey::mapping {

// The entries of CUDA_VISIBLE_DEVICES. As for CUDA, the list ends at one that names no device.
std::vector<std::string> gpus_listed_in(std::string_view visible_devices);

// From the names of the usable files in /dev. CUDA counts from 0 whatever their numbers are.
std::vector<std::string> gpus_among_devices(const std::vector<std::string>& names);

}  // namespace covey::mapping
