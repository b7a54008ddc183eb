// A message's one field list, from which codec.hpp derives its encoding.
#pragma once

#include <tuple>

// A field's tag is its position, so new fields go last.
#define COVEY_FIELDS(...)                           \
    auto fields() { return std::tie(__VA_ARGS__); } \
    [[nodiscard]] auto fields() const { return std::tie(__VA_ARGS__); }
