// A container's address: a set of strings, kept sorted in one run of bytes so that equal sets have
// equal bytes.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "covey/base/limits.hpp"

namespace covey::registry {

// Of a segment's or a watch's name, a token or a key.
inline constexpr std::size_t max_name_bytes = 64 * kibibyte;
inline constexpr std::size_t max_tokens = 1024;

using Names = std::vector<std::string_view>;

// Throws invalid_argument past max_name_bytes. `what` is "key", "token" and so on.
void check_name(std::string_view name, std::string_view what);
// Sorts and drops repeats.
void make_set(Names& names);

// The bytes belong to someone else.
class Tokens {
public:
    Tokens() = default;
    // The bytes for these tokens, given in any order. Throws invalid_argument past a limit.
    static std::string pack(Names tokens);
    static Tokens from_bytes(std::string_view bytes);
    static Tokens trusted(std::string_view packed) { return Tokens(packed); }

    [[nodiscard]] std::string_view bytes() const { return bytes_; }
    [[nodiscard]] Names list() const;
    // As lists of strings compare.
    bool operator<(const Tokens& other) const;

private:
    explicit Tokens(std::string_view bytes) : bytes_(bytes) {}

    std::string_view bytes_;
};

}  // namespace covey::registry
