// The registry's answers and notices as Python objects.
#pragma once

#include <string>
#include <string_view>

#include "connection.hpp"
#include "covey/registry/messages.hpp"

namespace covey::bindings {

// What a command's result is decoded into.
enum class ResultShape : std::uint8_t { value, names, dict, item, records, watches };

// An absent value gives `fallback`, if there is one.
py::object result_of(ResultShape shape, std::string_view bytes, py::handle fallback = {});

// An instance of a Python class, without a call of its __init__.
py::object blank_instance(py::handle type);
// Sets an attribute, even of a frozen dataclass.
void set_field(py::handle instance, py::handle name, py::handle value);
// A str that is never released, for a static variable.
py::handle interned(const char* text);

// Makes Events and Firings. A run of events from one container shares its frozenset of tokens.
class NoticeConverter {
public:
    py::object operator()(const registry::Event& event);
    py::object operator()(const registry::Firing& firing) const;
    py::object operator()(const Error& error) const { return exception_of(error); }

private:
    std::string packed_tokens_;
    py::object tokens_;
};

}  // namespace covey::bindings
