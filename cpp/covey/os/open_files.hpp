// The limit on open files. A few are held back, so that a process which has run out can still say
// so and clean up.
#pragma once

#include <cstdint>

namespace covey::os {

// Raises this process's limit as far as it may go, less the reserve. Returns the old limit.
std::uint64_t raise_open_file_limit();

// While it exists, the reserve may be used. Close whatever is opened meanwhile.
class DescriptorReserve {
public:
    DescriptorReserve();
    ~DescriptorReserve();
    DescriptorReserve(const DescriptorReserve&) = delete;
    DescriptorReserve& operator=(const DescriptorReserve&) = delete;

private:
    std::uint64_t usual_limit_;
};

}  // namespace covey::os
