// Finding this user's sessions on this node, and joining one.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "covey/client/connection.hpp"

namespace covey::client {

// What is absent comes from the setting of the same name; `name` comes from "session".
struct AttachOptions {
    std::optional<std::string> name;
    std::optional<std::int64_t> pid;
    std::optional<std::string> system;  // "never", "first" or "only"
    std::optional<std::int64_t> retries;
    std::optional<double> retry_wait;
    std::optional<bool> connect;
};

struct SessionInfo {
    std::string name;
    std::int32_t pid = 0;
    bool system = false;
};

// The live sessions that are listed, by name.
std::vector<SessionInfo> list_sessions();

// Reads the settings afresh. Throws not_found if there is no such session, and invalid_argument
// for a bad option or a choice of several. A rank that joins its own session keeps its identity.
std::shared_ptr<Connection> attach(const AttachOptions& options = {},
                                   const Patience& patience = {});

}  // namespace covey::client
