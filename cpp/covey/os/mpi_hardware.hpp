// Whether this node has anything that MPI libraries need their full start-up for.
#pragma once

#include <optional>
#include <string>

namespace covey::os {

// The sign of an RDMA device or a GPU, such as "/dev/nvidiactl". Nothing on a plain node.
std::optional<std::string> special_mpi_hardware();

}  // namespace covey::os
