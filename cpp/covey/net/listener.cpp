#include "covey/net/listener.hpp"

#include <sys/socket.h>

#include "covey/base/log.hpp"
#include "covey/os/open_files.hpp"

namespace covey::net {
namespace {

constexpr std::chrono::milliseconds pause_between_accepts{50};
// A job that has taken the last descriptors fails, and gives them back sooner than this.
constexpr int accepts_before_apology = 40;

}  // namespace

Listener::Listener(Loop& loop, os::Descriptor socket, std::function<void(os::Descriptor)> accepted,
                   std::string apology)
    : socket_(std::move(socket)),
      watcher_(loop, socket_.get()),
      pause_(loop),
      accepted_(std::move(accepted)),
      apology_(std::move(apology)) {
    os::set_nonblocking(socket_.get());
    watcher_.when_readable([this] { accept(); });
}

void Listener::accept() {
    os::Descriptor connection(::accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!connection && errno != EAGAIN) {
        // Out of descriptors, the socket stays readable, and watching it would spin.
        pause_.after(pause_between_accepts, [this] { accept(); });
        if (failures_ < accepts_before_apology) {
            ++failures_;
        } else if (!apology_.empty()) {
            turn_callers_away();
        }
        return;
    }
    failures_ = 0;
    watcher_.when_readable([this] { accept(); });
    try {
        if (connection) accepted_(std::move(connection));
    } catch (const Error& error) {
        log(LogLevel::warning, "dropped a connection: ", error.message);
    }
}

void Listener::turn_callers_away() {
    const os::DescriptorReserve reserve;
    for (int count = 0; count < SOMAXCONN; ++count) {
        const os::Descriptor caller(::accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC));
        if (!caller) return;
        ::send(caller.get(), apology_.data(), apology_.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    }
}

}  // namespace covey::net
