// The PMIx host's loop, and its socket to the agent.
//
// libpmix calls from a thread of its own, where it must not be called back and waited for. So each
// callback copies its arguments and posts the rest here, and all state belongs to the main thread.
#pragma once

#include <chrono>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "covey/os/descriptor.hpp"
#include "covey/pmix/messages.hpp"
#include "covey/wire/frames.hpp"

namespace covey::pmix {

class AgentChannel {
public:
    using Clock = std::chrono::steady_clock;
    using Task = std::function<void()>;
    // `error` is null on success.
    using Reply = std::function<void(const Error* error, std::string_view body)>;

    explicit AgentChannel(os::Descriptor socket);

    // Until the agent's end closes. `handle` gets every message but the answers.
    void run(const std::function<void(ToHost&)>& handle);
    // The same for a host that has broken: no task, timer or reply runs any more.
    void drain(const std::function<void(ToHost&)>& handle);
    // This alone may be called from another thread.
    void post(Task task);
    void after(Clock::duration delay, Task task);

    void send(const FromHost& message);
    // For a Connection: its socket.
    os::Descriptor take_descriptor();
    void report_finished(ProcessName rank, Reply reply);

    template <class Method, class Request>
    void call(ProcessName rank, ServiceId service, Method method, const Request& request,
              Reply reply, std::optional<double> timeout_seconds = {}) {
        const auto body = encode(request);
        send(HeadCall{.id = expect(std::move(reply)),
                      .rank = rank,
                      .service = service,
                      .method = static_cast<std::uint8_t>(method),
                      .body = body,
                      .timeout_seconds = timeout_seconds});
    }

private:
    std::uint64_t expect(Reply reply);
    bool receive(const std::function<void(ToHost&)>& handle);
    void run_tasks();

    os::Descriptor socket_;
    wire::FrameReader frames_;
    std::deque<os::Descriptor> descriptors_;
    std::unordered_map<std::uint64_t, Reply> replies_;
    std::uint64_t last_id_ = 0;
    std::multimap<Clock::time_point, Task> timers_;
    os::Descriptor wake_;
    std::mutex posted_mutex_;
    std::vector<Task> posted_;
};

}  // namespace covey::pmix
