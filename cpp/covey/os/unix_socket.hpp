// Unix stream sockets: paths of any length, peer credentials, and descriptors as cargo.
#pragma once

#include <sys/types.h>

#include <deque>
#include <span>
#include <string>
#include <string_view>

#include "covey/os/descriptor.hpp"

namespace covey::os {

Descriptor listen_unix(const std::string& path);
// Throws not_found if nobody listens there, and not_owner if another user does.
Descriptor connect_unix(const std::string& path);
// Whether this user listens there. It never waits, even for a listener that has been stopped.
bool is_listened_at(const std::string& path);
bool peer_is_same_user(int socket);

// sendmsg(2) and recvmsg(2), with their results, retried on EINTR. Descriptors travel with the
// first byte. Receiving fails with EMFILE if any was lost for want of room.
ssize_t send_with(int socket, std::string_view bytes, std::span<const int> descriptors, int flags);
ssize_t receive_with(int socket, std::span<char> room, std::deque<Descriptor>& descriptors,
                     int flags);

}  // namespace covey::os
