// Python arguments as the fields of a registry command.
#pragma once

#include <forward_list>
#include <string>
#include <string_view>

#include "connection.hpp"
#include "covey/registry/messages.hpp"

namespace covey::bindings {

// Commands are made of views, and this owns what they point to. A key may point into its str.
class RegistryArguments {
public:
    std::string_view key(py::handle key) { return text(key, "a key"); }
    std::string_view text(py::handle text, std::string_view what);
    // A lone str is a list of one.
    registry::Names names(py::handle names, std::string_view what);
    ValueView value(py::handle value);
    ValueView value_or_absent(py::handle value);
    // An Ellipsis stands for no value at all, not even ABSENT.
    std::optional<ValueView> optional_value(py::handle value);
    registry::Pairs pairs(py::handle mapping, std::string_view what, bool allow_absent);

    // From a tuple of tokens, keys, match, key_match and where.
    registry::Selector selector(const py::tuple& parts);
    registry::Put put(py::handle values, py::handle if_exists, py::handle owner);
    registry::Owner owner(py::handle owner);
    std::vector<registry::EventKind> kinds(py::handle kinds);

private:
    std::string_view keep(std::string_view bytes) { return kept_.emplace_front(bytes); }

    std::forward_list<std::string> kept_;
};

}  // namespace covey::bindings
