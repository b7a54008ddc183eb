// What a fuzzer is: a row of a table, which main.cpp hands to libFuzzer.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "covey/base/error.hpp"

namespace covey::fuzz {

using Seeds = std::vector<std::string>;

struct Target {
    std::string_view name;
    // May throw Error, which refuses the input. Anything else that it throws is a finding.
    void (*run)(std::string_view input);
    Seeds (*seeds)();
    bool has_blocks = false;  // its input nests, with four-byte lengths
};

// Adds a row. Each target's file does so once, as the program starts.
bool add_target(Target target);

[[noreturn]] void report(std::string_view finding);
inline void require(bool holds, std::string_view property) {
    if (!holds) report(property);
}

// Runs what must accept its input, such as the second half of a round trip.
template <class Work>
auto unrefused(const Work& work) {
    try {
        return work();
    } catch (const Error& error) {
        report("refused what it should take: " + error.message);
    }
}

// Whether the text has a number that is within covey's limits, and yet asks for so many hosts,
// ranks or CPUs that fuzzing would crawl. Numbers past the limits are cheap, and stay in.
bool has_costly_number(std::string_view text);

// Changes an input and mends the lengths around the change. `other` may lend a block.
std::string mutate_blocks(const std::string& input, std::string_view other, unsigned seed);

}  // namespace covey::fuzz
