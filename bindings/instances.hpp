// Makes instances of the package's Python classes without running any Python.
#pragma once

#include <pybind11/pybind11.h>

#include <array>

namespace covey::bindings {

// An instance of a Python class, without a call of its __init__.
pybind11::object blank_instance(pybind11::handle type);
// Sets an attribute, even of a frozen dataclass.
void set_field(pybind11::handle instance, pybind11::handle name, pybind11::handle value);
// A str that is never released, for a static variable.
pybind11::handle interned(const char* text);

template <std::size_t count>
pybind11::object instance_of(pybind11::handle type,
                             const std::array<pybind11::handle, count>& fields,
                             const std::array<pybind11::object, count>& values) {
    auto instance = blank_instance(type);
    for (std::size_t i = 0; i < count; ++i) set_field(instance, fields[i], values[i]);
    return instance;
}

}  // namespace covey::bindings
