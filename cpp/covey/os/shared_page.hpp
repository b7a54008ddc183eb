// A page of memory that processes share through a descriptor, and that goes with the last of them.
//
// Pages are only ever short cuts, so these give nothing where the system refuses.
#pragma once

#include <memory>
#include <string>

#include "covey/base/limits.hpp"
#include "covey/os/descriptor.hpp"

namespace covey::os {

inline constexpr std::size_t shared_page_bytes = 4 * kibibyte;

// Filled with zeros.
Descriptor make_page_file(const std::string& name);
// Opens a page that another process of this user holds, if it has that name.
Descriptor open_page_file(pid_t holder, int descriptor, const std::string& name);

std::shared_ptr<void> map_page_bytes(int file);

template <class Contents>
std::shared_ptr<Contents> map_page(int file) {
    static_assert(sizeof(Contents) <= shared_page_bytes);
    return std::static_pointer_cast<Contents>(map_page_bytes(file));
}

}  // namespace covey::os
