// What every topic needs in order to call the head from Python.
//
// A function that takes a `client::Connection&` gets the `core` of a covey._connection.Connection.
#pragma once

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <optional>
#include <string>
#include <string_view>

#include "covey/client/connection.hpp"

namespace covey::bindings {

namespace py = pybind11;

using Timeout = std::optional<double>;  // seconds; None waits for ever

// Releases the GIL. Unlike py::gil_scoped_release, it is safe in a daemon thread that wakes while
// the interpreter exits: that thread sleeps until the process ends.
class WithoutGil {
public:
    WithoutGil() : thread_(PyEval_SaveThread()) {}
    WithoutGil(const WithoutGil&) = delete;
    WithoutGil& operator=(const WithoutGil&) = delete;
    ~WithoutGil() { take_gil(); }

    // A wait of this length that Ctrl-C ends. It must not outlive this object.
    client::Patience patience(Timeout timeout);

private:
    void take_gil() noexcept;

    PyThreadState* thread_;
};

// A synchronous call with the GIL released. Returns the answer's body.
std::string call(client::Connection& connection, const client::Request& request,
                 Timeout timeout = {});

// The covey exception for an error. A thrown Error becomes one by itself.
py::object exception_of(const Error& error);

// For what may be large: with no memory it raises MemoryError, which py::bytes would hide.
py::bytes bytes_of(std::string_view bytes);
// UTF-8 in which whatever is not UTF-8 becomes U+FFFD.
py::str lossy_text(std::string_view bytes);
// As os.fsdecode: for paths and arguments, which must survive the way back.
py::str system_text(std::string_view bytes);

}  // namespace covey::bindings
