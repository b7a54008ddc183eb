// Who a process is: a job and a rank within it.
#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "covey/base/fields.hpp"

namespace covey {

using JobId = std::uint32_t;
using Rank = std::uint32_t;
using NodeId = std::uint32_t;  // a node's position in its session

// Jobs count up from 1. Scripts and commands that join a session count up from here.
inline constexpr JobId first_tool_job = 1U << 31U;

struct ProcessName {
    static constexpr std::uint32_t any = 0xfffffffe;
    static constexpr std::uint32_t invalid = 0xffffffff;

    JobId job = invalid;
    Rank rank = invalid;
    COVEY_FIELDS(job, rank)

    // Reads "job.rank", with "*" for a wildcard. Anything else is an invalid_argument.
    static ProcessName parse(std::string_view text);
    [[nodiscard]] std::string text() const;
    // Equality in which a wildcard on either side stands for any valid value.
    [[nodiscard]] bool matches(const ProcessName& other) const;

    auto operator<=>(const ProcessName&) const = default;
};

}  // namespace covey

template <>
struct std::hash<covey::ProcessName> {
    std::size_t operator()(const covey::ProcessName& name) const noexcept {
        return (std::uint64_t{name.job} << 32U) | name.rank;
    }
};
