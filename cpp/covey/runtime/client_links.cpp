#include "covey/runtime/client_links.hpp"

#include <algorithm>

#include "covey/base/log.hpp"

namespace covey::runtime {

void ClientLinks::add(std::unique_ptr<net::Link> link, std::function<void()> closed) {
    const Serial serial = ++last_serial_;
    auto& connection = connections_[serial] = {std::move(link), std::move(closed)};
    connection.link->start({
        [this, serial, &connection](std::string_view frame) {
            if (connection.client == 0) {
                greet(serial, connection, decode<wire::Hello>(frame));
                return;
            }
            const auto message = decode<wire::FromClient>(frame);
            // A lane means a caller that waits, and whose next request will follow at once.
            const auto* request = std::get_if<wire::Request>(&message);
            if (request != nullptr && request->lane != 0 && request->service != ServiceId::jobs) {
                loop_.expect_more();
            }
            head_.on_client(connection.client, message);
        },
        [this, serial](std::string_view reason) {
            if (!reason.empty()) log(LogLevel::warning, "dropped a client: ", reason);
            remove(serial);
        },
    });
}

void ClientLinks::greet(Serial serial, Connection& connection, const wire::Hello& hello) {
    auto greeting = session_;
    try {
        if (hello.version != wire::protocol_version) {
            fail(Code::disconnected, "the session speaks protocol version ", wire::protocol_version,
                 " and this covey speaks version ", hello.version, "; use one covey for both");
        }
        if (hello.lane_of == 0) {
            std::tie(greeting.client, greeting.process) = head_.join(hello.rank);
        } else if (lanes_.contains(hello.lane_of)) {
            greeting.client = hello.lane_of;
        } else {
            fail(Code::disconnected, "the session has dropped this client");
        }
    } catch (const Error& error) {
        greeting.refusal = error;
        connection.link->send(greeting);
        throw;
    }
    auto& lanes = lanes_[greeting.client];
    const auto free = std::ranges::find(lanes, 0);
    connection.client = greeting.client;
    connection.lane = greeting.lane = static_cast<std::uint32_t>(free - lanes.begin());
    if (free == lanes.end()) {
        lanes.push_back(serial);
    } else {
        *free = serial;
    }
    connection.link->send(greeting);
}

void ClientLinks::remove(Serial serial) {
    const auto connection = std::move(connections_.extract(serial).mapped());
    if (connection.closed) connection.closed();
    if (connection.client == 0) return;
    if (connection.lane != 0) {
        lanes_.at(connection.client)[connection.lane] = 0;
        return;
    }
    const auto lanes = lanes_.extract(connection.client);
    for (const Serial lane : lanes.mapped()) connections_.erase(lane);
    head_.client_left(connection.client);
}

void ClientLinks::send(ClientId client, std::uint32_t lane, const wire::ToClient& message) {
    const auto lanes = lanes_.find(client);
    if (lanes == lanes_.end() || lane >= lanes->second.size()) return;
    const auto connection = connections_.find(lanes->second[lane]);
    if (connection != connections_.end()) connection->second.link->send(message);
}

bool ClientLinks::all_sent() const {
    return std::ranges::all_of(
        connections_, [](const auto& entry) { return entry.second.link->unsent_bytes() == 0; });
}

}  // namespace covey::runtime
