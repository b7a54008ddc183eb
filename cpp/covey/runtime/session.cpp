#include "covey/runtime/session.hpp"

#include "covey/client/allocation.hpp"
#include "covey/os/machine.hpp"
#include "covey/os/unix_socket.hpp"
#include "covey/runtime/logging.hpp"

namespace covey::runtime {

using namespace std::chrono_literals;

Session::Session(const wire::SessionOptions& options, int lifeline)
    : station_(os::plan_session(options.name, options.system), lifeline), farewell_(loop()) {
    start_logging();
    auto hosts = client::find_allocation(options).hosts;
    for (const auto& host : hosts) {
        if (!host.local)
            fail(Code::invalid_argument, "host ", quote(host.name), " is not this machine");
    }
    if (options.launcher != "auto" && options.launcher != "local") {
        fail(Code::invalid_argument, "there is no launcher ", quote(options.launcher),
             "; use auto or local");
    }

    auto [heads_end, agents_end] = net::make_memory_links(loop());
    std::vector<std::unique_ptr<net::Link>> agents;
    agents.push_back(std::move(heads_end));
    agent_.emplace(station_, 0, std::move(agents_end), [](std::string_view reason) {
        throw std::logic_error(concat("the agent has dropped its own head: ", reason));
    });
    head_.emplace(station_, mapping::Cluster(std::move(hosts), {os::describe_machine()}),
                  std::move(agents), [this] {
                      over_ = true;
                      // Posted, so that the last answers have had their turn to leave.
                      loop().post([this] { leave_when_all_is_sent(net::Clock::now() + 5s); });
                  });

    listener_.emplace(loop(), os::listen_unix(station_.files.socket),
                      [this](os::Descriptor socket) {
                          if (os::peer_is_same_user(socket.get())) {
                              add_client(net::SocketLink::over(loop(), std::move(socket)));
                          }
                      });
    os::announce_session(station_.files, options.listed);
}

void Session::add_client(std::unique_ptr<net::Link> link, std::function<void()> closed) {
    if (head_) head_->clients().add(std::move(link), std::move(closed));
}

void Session::stop(int signal) {
    if (head_) head_->stop(signal);
}

void Session::leave_when_all_is_sent(net::Clock::time_point deadline) {
    if (!head_ || head_->clients().all_sent() || net::Clock::now() >= deadline) {
        loop().stop();
    } else {
        farewell_.after(5ms, [this, deadline] { leave_when_all_is_sent(deadline); });
    }
}

}  // namespace covey::runtime
