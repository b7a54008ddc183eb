#include "covey/net/signals.hpp"

#include <sys/signalfd.h>
#include <unistd.h>

#include <csignal>

#include "covey/os/signals.hpp"

namespace covey::net {

Signals::Signals(Loop& loop, const std::vector<int>& numbers, Handler handler)
    : descriptor_(os::signal_descriptor(numbers)),
      watcher_(loop, descriptor_.get()),
      handler_(std::move(handler)) {
    watcher_.when_readable([this] { read(); });
}

void Signals::read() {
    signalfd_siginfo signal{};
    const bool arrived = ::read(descriptor_.get(), &signal, sizeof signal) == sizeof signal;
    watcher_.when_readable([this] { read(); });
    if (arrived) handler_(static_cast<int>(signal.ssi_signo), signal.ssi_code == SI_KERNEL);
}

}  // namespace covey::net
