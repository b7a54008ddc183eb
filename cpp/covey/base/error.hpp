// The one error type: a stable code and a sentence for the user.
#pragma once

#include <cstdint>
#include <exception>
#include <string>
#include <utility>
#include <vector>

#include "covey/base/fields.hpp"
#include "covey/base/text.hpp"

namespace covey {

// The numbers travel on the wire: append only.
enum class Code : std::uint8_t {
    system,  // the operating system refused, or a peer broke the protocol
    not_found,
    timeout,
    invalid_argument,
    already_exists,
    not_owner,
    conflict,
    cancelled,
    mapping,
    peer_failed,
    overflow,
    disconnected,
};

struct Error : std::exception {
    Code code = Code::system;
    std::string message;
    // peer_failed: the rank. timeout: the ranks a barrier lacks. overflow: the last revision.
    std::vector<std::uint64_t> details;
    COVEY_FIELDS(code, message, details)

    Error() = default;
    Error(Code kind, std::string sentence, std::vector<std::uint64_t> numbers = {})
        : code(kind), message(std::move(sentence)), details(std::move(numbers)) {}

    [[nodiscard]] const char* what() const noexcept override { return message.c_str(); }
};

template <class... Parts>
[[noreturn]] void fail(Code code, const Parts&... parts) {
    throw Error(code, concat(parts...));
}

}  // namespace covey
