// TCP on 127.0.0.1, and who is at the other end. PMIx has no other transport.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>

#include "covey/os/descriptor.hpp"

namespace covey::os {

struct LoopbackListener {
    Descriptor socket;  // non-blocking
    std::uint16_t port = 0;
};

// Nothing on a machine with no loopback interface.
std::optional<LoopbackListener> listen_loopback();

// The caller's own socket, as the kernel knows it.
struct LoopbackPeer {
    uid_t user = 0;
    std::uint64_t inode = 0;
};

// For an accepted connection. Nothing if the caller has gone.
std::optional<LoopbackPeer> loopback_peer(int socket);
// A process that holds the socket, among those that this user may look into.
std::optional<pid_t> process_holding_socket(std::uint64_t inode);

}  // namespace covey::os
