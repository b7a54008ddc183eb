#include "conversions.hpp"

#include <iterator>

namespace covey::bindings {
namespace {

py::str checked_text(PyObject* text) {
    if (text == nullptr) throw py::error_already_set();
    return py::reinterpret_steal<py::str>(text);
}

}  // namespace

py::bytes bytes_of(std::string_view bytes) {
    PyObject* copy = PyBytes_FromStringAndSize(bytes.data(), std::ssize(bytes));
    if (copy == nullptr) throw py::error_already_set();
    return py::reinterpret_steal<py::bytes>(copy);
}

py::str lossy_text(std::string_view bytes) {
    return checked_text(PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), "replace"));
}

py::str system_text(std::string_view bytes) {
    return checked_text(PyUnicode_DecodeFSDefaultAndSize(bytes.data(), std::ssize(bytes)));
}

}  // namespace covey::bindings
