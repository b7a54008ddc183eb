#include "covey/os/free_port.hpp"

#include <netinet/in.h>
#include <sys/random.h>
#include <sys/socket.h>

#include "covey/os/descriptor.hpp"

namespace covey::os {

std::uint16_t free_port(const std::set<std::uint16_t>& taken) {
    constexpr std::uint32_t lowest = 12000;
    constexpr std::uint32_t count = 32768 - lowest;
    // A random start keeps sessions apart. Counting on from it rests each port for long.
    static std::uint32_t next = [] {
        std::uint32_t seed = 0;
        return ::getrandom(&seed, sizeof seed, 0) == sizeof seed ? seed : 0;
    }();
    const Descriptor probe(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    std::uint16_t port = 0;
    for (std::uint32_t tries = 0; tries < count; ++tries) {
        port = static_cast<std::uint16_t>(lowest + (next++ % count));
        if (taken.contains(port)) continue;
        const sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(port)};
        // Where there is no TCP at all, any number will do.
        if (::bind(probe.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 ||
            errno != EADDRINUSE) {
            break;
        }
    }
    return port;
}

}  // namespace covey::os
