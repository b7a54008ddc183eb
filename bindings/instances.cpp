#include "instances.hpp"

namespace covey::bindings {

namespace py = pybind11;

py::object blank_instance(py::handle type) {
    auto* const raw = reinterpret_cast<PyTypeObject*>(type.ptr());
    PyObject* const instance = raw->tp_alloc(raw, 0);
    if (instance == nullptr) throw py::error_already_set();
    return py::reinterpret_steal<py::object>(instance);
}

void set_field(py::handle instance, py::handle name, py::handle value) {
    if (PyObject_GenericSetAttr(instance.ptr(), name.ptr(), value.ptr()) != 0) {
        throw py::error_already_set();
    }
}

py::handle interned(const char* text) {
    PyObject* const made = PyUnicode_InternFromString(text);
    if (made == nullptr) throw py::error_already_set();
    return made;
}

}  // namespace covey::bindings
