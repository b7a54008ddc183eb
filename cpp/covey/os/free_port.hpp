#pragma once

#include <cstdint>
#include <set>

namespace covey::os {

// A TCP port that nothing on this machine uses now. It lies below the range from which the kernel
// serves outgoing connections, so that none takes it before a rank listens there.
std::uint16_t free_port(const std::set<std::uint16_t>& taken);

}  // namespace covey::os
