// Hosts as users name them, in lists and in files.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "covey/base/fields.hpp"

namespace covey::mapping {

struct Host {
    std::string name;                    // lower case, and safe to hand to ssh or a shell
    std::string user;                    // from "user@host"; likewise safe; usually empty
    std::optional<std::uint32_t> slots;  // absent: one for each core
    std::uint32_t max_slots = 0;         // 0: no limit
    bool local = false;                  // it is this machine
    bool implied = false;  // nobody named a host or its slots, so a lone job may exceed the cores
    std::vector<std::string> aliases;  // this machine's other names and addresses
    COVEY_FIELDS(name, user, slots, max_slots, local, implied, aliases)
};

}  // namespace covey::mapping
