#include "covey/runtime/head_driver.hpp"

#include <unistd.h>

#include "covey/os/settings.hpp"

namespace covey::runtime {

HeadDriver::HeadDriver(Station& station, mapping::Cluster cluster,
                       std::vector<std::unique_ptr<net::Link>> agents, bool is_private,
                       std::function<void()> over)
    : station_(station),
      agents_(std::move(agents)),
      over_(std::move(over)),
      timer_(station.loop),
      spools_(station.files.folder),
      history_(station.loop, station.files.name, session_token_, is_private),
      head_(*this, std::move(cluster), [this](Outbox& outbox) { return make_names(outbox); }),
      clients_(station.loop, head_,
               {.session = station.files.name,
                .head_pid = ::getpid(),
                .folder = station.files.folder,
                .contact = station.files.socket}) {
    if (os::settings().flag("history")) head_.add_listener(history_);
    for (NodeId node = 0; node < agents_.size(); ++node) {
        agents_[node]->start({
            [this, node](std::string_view frame) {
                head_.on_agent(node, decode<wire::FromAgent>(frame));
            },
            [this, node](std::string_view reason) {
                const std::string why(reason.empty() ? "its agent is gone" : reason);
                agents_[node].reset();
                head_.node_lost(node, why);
            },
        });
    }
}

std::unique_ptr<Service> HeadDriver::make_names(Outbox& outbox) {
    auto names = std::make_unique<client::NameDirectory>(outbox, [this](net::Handler disk_result) {
        station_.loop.post([this, disk_result = std::move(disk_result)] {
            disk_result();
            head_.on_time();
        });
    });
    names_ = names.get();
    return names;
}

double HeadDriver::wall_time() {
    return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch())
        .count();
}

void HeadDriver::wake_at(double time) {
    timer_.at(steady_time(time), [this] { head_.on_time(); });
}

void HeadDriver::send(NodeId node, const wire::ToAgent& message) {
    if (agents_.at(node)) agents_[node]->send(message);
}

}  // namespace covey::runtime
