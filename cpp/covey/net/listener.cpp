#include "covey/net/listener.hpp"

#include <sys/socket.h>

#include "covey/base/log.hpp"

namespace covey::net {

Listener::Listener(Loop& loop, os::Descriptor socket, std::function<void(os::Descriptor)> accepted)
    : socket_(std::move(socket)),
      watcher_(loop, socket_.get()),
      pause_(loop),
      accepted_(std::move(accepted)) {
    os::set_nonblocking(socket_.get());
    watcher_.when_readable([this] { accept(); });
}

void Listener::accept() {
    os::Descriptor connection(::accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!connection && errno != EAGAIN) {
        // Out of descriptors, the socket stays readable, and watching it would spin.
        pause_.after(std::chrono::milliseconds(50), [this] { accept(); });
        return;
    }
    watcher_.when_readable([this] { accept(); });
    try {
        if (connection) accepted_(std::move(connection));
    } catch (const Error& error) {
        log(LogLevel::warning, "dropped a connection: ", error.message);
    }
}

}  // namespace covey::net
