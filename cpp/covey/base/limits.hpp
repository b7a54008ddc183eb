// Limits that every part shares. A part's own limits stand beside its code.
#pragma once

#include <cstddef>

namespace covey {

inline constexpr std::size_t kibibyte = 1024;
inline constexpr std::size_t mebibyte = 1024 * kibibyte;

// One message. Leaves room for an event that carries both an old and a new large array.
inline constexpr std::size_t max_frame_bytes = 1536 * mebibyte;

}  // namespace covey
