// Reads the line-based files of mapping, however an editor saved them.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "covey/base/limits.hpp"

namespace covey::mapping {

// Room for a rankfile of the largest job.
inline constexpr std::size_t max_file_bytes = 256 * mebibyte;

using Words = std::vector<std::string_view>;

// Calls `read` with the words of each line that has any. Comments begin at '#', and blanks beside
// any of `joiners` do not split a word. An Error from `read` gains the file's name and the line.
void for_each_line(std::string_view text, std::string_view file_name, std::string_view joiners,
                   const std::function<void(const Words&)>& read);

// Expands "3,0-2" in the order written. `what` names the text in an error.
std::vector<std::uint32_t> parse_index_list(std::string_view text, std::string_view what);

}  // namespace covey::mapping
