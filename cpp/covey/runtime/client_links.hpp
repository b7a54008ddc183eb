// The head's links to its clients: greets each, and groups a client's main link with its lanes.
#pragma once

#include <functional>
#include <memory>
#include <unordered_map>
#include <vector>

#include "covey/control/head.hpp"
#include "covey/net/link.hpp"

namespace covey::runtime {

class ClientLinks {
public:
    // `session` has the fields of a Greeting that are the same for everyone.
    ClientLinks(net::Loop& loop, control::Head& head, wire::Greeting session)
        : loop_(loop), head_(head), session_(std::move(session)) {}

    // Takes a link whose next frame is a Hello. `closed` is told before the head is.
    void add(std::unique_ptr<net::Link> link, std::function<void()> closed = {});
    void send(ClientId client, std::uint32_t lane, const wire::ToClient& message);
    [[nodiscard]] bool all_sent() const;

private:
    struct Connection {
        std::unique_ptr<net::Link> link;
        std::function<void()> closed;
        ClientId client = 0;  // 0 until it has been greeted
        std::uint32_t lane = 0;
    };
    using Serial = std::uint64_t;

    void greet(Serial serial, Connection& connection, const wire::Hello& hello);
    void remove(Serial serial);

    net::Loop& loop_;
    control::Head& head_;
    wire::Greeting session_;
    std::unordered_map<Serial, Connection> connections_;
    std::unordered_map<ClientId, std::vector<Serial>> lanes_;
    Serial last_serial_ = 0;
};

}  // namespace covey::runtime
