// TLS 1.3 between two holders of one key, with no certificates.
//
// The system's libssl is loaded when it is first needed, so covey builds and runs without it.
#pragma once

#include <memory>
#include <string>

#include "covey/net/stream_link.hpp"

namespace covey::net {

class Tls {
public:
    // Throws, with what to install, if there is no libssl.
    explicit Tls(std::string key);

    // The handshake happens in the first reads. Without the key, a caller's bytes never come out.
    [[nodiscard]] std::unique_ptr<Stream> accept(os::Descriptor socket) const;
    // Waits for the handshake. Throws if the other side does not prove that it has the key.
    [[nodiscard]] std::unique_ptr<Stream> connect(os::Descriptor socket,
                                                  Clock::time_point deadline) const;

private:
    class Secured;
    struct Context;
    std::shared_ptr<Context> context_;
};

}  // namespace covey::net
