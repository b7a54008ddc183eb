#include "handover.hpp"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>

namespace covey::pmix {
namespace {

std::atomic<int> false_listener = -1;
os::Pipe waiting_sockets;

void set_tcp_option(int socket, int option) {
    const int on = 1;
    ::setsockopt(socket, IPPROTO_TCP, option, &on, sizeof on);
}

bool listener_is_replaced() { return false_listener >= 0; }

void give_socket(os::Descriptor socket) {
    set_tcp_option(socket.get(), TCP_NODELAY);
    const int number = socket.release();
    const std::string_view bytes(reinterpret_cast<const char*>(&number), sizeof number);
    if (const int problem = os::write_all(waiting_sockets.write_end.get(), bytes); problem != 0) {
        os::fail_with(problem, "cannot hand a connection to libpmix");
    }
}

}  // namespace

Handover make_handover() {
    waiting_sockets = os::make_pipe();
    return {.is_ready = listener_is_replaced, .give = give_socket};
}

// The labels give them the C library's names without meeting its declarations.
#pragma GCC visibility push(default)
int replaced_listen(int socket, int backlog) __asm__("listen");
int replaced_accept(int socket, sockaddr* address, socklen_t* size) __asm__("accept");
ssize_t replaced_read(int descriptor, void* room, std::size_t size) __asm__("read");
#pragma GCC visibility pop

int replaced_listen(int socket, int /*backlog*/) {
    if (listener_is_replaced()) {
        errno = EOPNOTSUPP;
        return -1;
    }
    if (::dup3(waiting_sockets.read_end.get(), socket, O_CLOEXEC) < 0) return -1;
    false_listener = socket;
    return 0;
}

int replaced_accept(int socket, sockaddr* address, socklen_t* size) {
    if (socket != false_listener) return ::accept4(socket, address, size, 0);
    int accepted = -1;
    if (::syscall(SYS_read, socket, &accepted, sizeof accepted) != sizeof accepted) return -1;
    if (address != nullptr) ::getpeername(accepted, address, size);
    return accepted;
}

// Ranks leave Nagle's algorithm on, so a delayed acknowledgement stalls them for 40 ms. The kernel
// forgets the option that prevents it, which therefore follows every read.
ssize_t replaced_read(int descriptor, void* room, std::size_t size) {
    const ssize_t result = ::syscall(SYS_read, descriptor, room, size);
    if (result > 0 && listener_is_replaced()) {
        const int error_before = errno;
        set_tcp_option(descriptor, TCP_QUICKACK);
        errno = error_before;
    }
    return result;
}

}  // namespace covey::pmix
