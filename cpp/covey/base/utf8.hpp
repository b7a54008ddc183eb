// Tells UTF-8 text from other bytes.
#pragma once

#include <cstddef>
#include <string_view>

namespace covey {

// How many bytes the first letter of a non-empty text takes; 0 if they are not well-formed.
std::size_t utf8_letter_size(std::string_view text);
bool is_utf8(std::string_view text);

}  // namespace covey
