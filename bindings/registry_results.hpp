// The registry's answers and notices as Python objects.
#pragma once

#include <string>
#include <string_view>

#include "connection.hpp"
#include "covey/registry/messages.hpp"
#include "instances.hpp"

namespace covey::bindings {

// What a command's result is decoded into.
enum class ResultShape : std::uint8_t { value, names, dict, item, records, watches };

// An absent value gives `fallback`, if there is one.
py::object result_of(ResultShape shape, std::string_view bytes, py::handle fallback = {});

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
