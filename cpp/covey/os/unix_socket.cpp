#include "covey/os/unix_socket.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cassert>
#include <cstring>

namespace covey::os {
namespace {

constexpr std::size_t max_cargo = 8;

struct alignas(cmsghdr) CargoSpace {
    std::array<char, CMSG_SPACE(max_cargo * sizeof(int))> bytes{};
};

// An address holds 107 bytes, so a longer path goes through a descriptor of its folder.
class UnixAddress {
public:
    explicit UnixAddress(std::string path) {
        if (path.size() >= sizeof address_.sun_path) {
            const auto slash = path.rfind('/');
            folder_.reset(::open(path.substr(0, slash).c_str(), O_PATH | O_CLOEXEC));
            path = concat("/proc/self/fd/", folder_.get(), '/', path.substr(slash + 1));
        }
        address_.sun_family = AF_UNIX;
        path.copy(address_.sun_path, sizeof address_.sun_path - 1);
    }
    [[nodiscard]] const sockaddr* get() const {
        return reinterpret_cast<const sockaddr*>(&address_);
    }

private:
    Descriptor folder_;
    sockaddr_un address_{};
};

Descriptor new_unix_socket() {
    Descriptor socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
    if (!socket) fail_errno("cannot make a socket");
    return socket;
}

}  // namespace

Descriptor listen_unix(const std::string& path) {
    auto socket = new_unix_socket();
    const UnixAddress address(path);
    if (::bind(socket.get(), address.get(), sizeof(sockaddr_un)) != 0 ||
        ::listen(socket.get(), SOMAXCONN) != 0) {
        fail_errno("cannot listen at ", quote(path));
    }
    return socket;
}

Descriptor connect_unix(const std::string& path) {
    auto socket = new_unix_socket();
    const UnixAddress address(path);
    while (::connect(socket.get(), address.get(), sizeof(sockaddr_un)) != 0) {
        if (errno == ENOENT || errno == ECONNREFUSED) {
            fail(Code::not_found, "no session listens at ", quote(path));
        }
        if (errno != EINTR) fail_errno("cannot connect to ", quote(path));
    }
    if (!peer_is_same_user(socket.get())) {
        fail(Code::not_owner, "another user listens at ", quote(path));
    }
    return socket;
}

bool is_listened_at(const std::string& path) {
    const auto socket = new_unix_socket();
    set_nonblocking(socket.get());
    const UnixAddress address(path);
    if (::connect(socket.get(), address.get(), sizeof(sockaddr_un)) != 0) return errno == EAGAIN;
    return peer_is_same_user(socket.get());
}

bool peer_is_same_user(int socket) {
    ucred peer{};
    socklen_t size = sizeof peer;
    return ::getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
           peer.uid == ::geteuid();
}

ssize_t send_with(int socket, std::string_view bytes, std::span<const int> descriptors, int flags) {
    assert(descriptors.size() <= max_cargo);
    iovec data{const_cast<char*>(bytes.data()), bytes.size()};
    CargoSpace space;
    msghdr message{};
    message.msg_iov = &data;
    message.msg_iovlen = 1;
    if (!descriptors.empty()) {
        message.msg_control = space.bytes.data();
        message.msg_controllen = CMSG_SPACE(descriptors.size_bytes());
        cmsghdr* cargo = CMSG_FIRSTHDR(&message);
        cargo->cmsg_level = SOL_SOCKET;
        cargo->cmsg_type = SCM_RIGHTS;
        cargo->cmsg_len = CMSG_LEN(descriptors.size_bytes());
        std::memcpy(CMSG_DATA(cargo), descriptors.data(), descriptors.size_bytes());
    }
    return TEMP_FAILURE_RETRY(::sendmsg(socket, &message, flags | MSG_NOSIGNAL));
}

ssize_t receive_with(int socket, std::span<char> room, std::deque<Descriptor>& descriptors,
                     int flags) {
    iovec data{room.data(), room.size()};
    CargoSpace space;
    msghdr message{};
    message.msg_iov = &data;
    message.msg_iovlen = 1;
    message.msg_control = space.bytes.data();
    message.msg_controllen = space.bytes.size();
    const auto size = TEMP_FAILURE_RETRY(::recvmsg(socket, &message, flags | MSG_CMSG_CLOEXEC));
    if (size < 0) return size;
    if (const cmsghdr* cargo = CMSG_FIRSTHDR(&message); cargo && cargo->cmsg_type == SCM_RIGHTS) {
        for (std::size_t at = 0; CMSG_LEN(at) < cargo->cmsg_len; at += sizeof(int)) {
            int number = -1;
            std::memcpy(&number, CMSG_DATA(cargo) + at, sizeof number);
            descriptors.emplace_back(number);
        }
    }
    if ((message.msg_flags & MSG_CTRUNC) != 0) {
        errno = EMFILE;
        return -1;
    }
    return size;
}

}  // namespace covey::os
