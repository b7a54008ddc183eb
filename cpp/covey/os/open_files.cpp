#include "covey/os/open_files.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <utility>

namespace covey::os {
namespace {

// A search for strays holds /proc and one of its files.
constexpr rlim_t reserved_descriptors = 2;

// Returns the old limit.
rlim_t set_open_file_limit(rlim_t wanted, rlim_t held_back) {
    rlimit limit{};
    ::getrlimit(RLIMIT_NOFILE, &limit);
    const auto old = std::exchange(limit.rlim_cur, std::min(wanted, limit.rlim_max - held_back));
    ::setrlimit(RLIMIT_NOFILE, &limit);
    return old;
}

}  // namespace

std::uint64_t raise_open_file_limit() {
    return set_open_file_limit(RLIM_INFINITY, reserved_descriptors);
}

DescriptorReserve::DescriptorReserve() : usual_limit_(set_open_file_limit(RLIM_INFINITY, 0)) {}

DescriptorReserve::~DescriptorReserve() { set_open_file_limit(usual_limit_, 0); }

}  // namespace covey::os
