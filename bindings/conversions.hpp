// Bytes, text and sequences as Python's.
#pragma once

#include <pybind11/pybind11.h>

#include <string_view>

namespace covey::bindings {

namespace py = pybind11;

// For what may be large: with no memory it raises MemoryError, which py::bytes would hide.
py::bytes bytes_of(std::string_view bytes);
// UTF-8 in which whatever is not UTF-8 becomes U+FFFD.
py::str lossy_text(std::string_view bytes);
// As os.fsdecode: for paths and arguments, which must survive the way back.
py::str system_text(std::string_view bytes);

template <class Items, class Convert>
py::list list_of(const Items& items, Convert convert) {
    py::list converted;
    for (const auto& item : items) converted.append(convert(item));
    return converted;
}

}  // namespace covey::bindings
