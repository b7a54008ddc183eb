#include "covey/pmix/agent_channel.hpp"

#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <array>

#include "covey/os/unix_socket.hpp"

namespace covey::pmix {

AgentChannel::AgentChannel(os::Descriptor socket)
    : socket_(std::move(socket)), wake_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
    if (!wake_) os::fail_errno("cannot set up the PMIx host");
}

void AgentChannel::run(const std::function<void(ToHost&)>& handle) {
    for (;;) {
        int wait_ms = -1;
        if (!timers_.empty()) {
            const auto left = timers_.begin()->first - Clock::now();
            const auto whole = std::chrono::ceil<std::chrono::milliseconds>(left).count();
            wait_ms = std::max(0, static_cast<int>(whole));
        }
        std::array<pollfd, 2> ready{{{socket_.get(), POLLIN, 0}, {wake_.get(), POLLIN, 0}}};
        ::poll(ready.data(), ready.size(), wait_ms);
        if (ready[1].revents != 0) run_tasks();
        if (ready[0].revents != 0 && !receive(handle)) return;
        while (!timers_.empty() && timers_.begin()->first <= Clock::now()) {
            timers_.extract(timers_.begin()).mapped()();
        }
    }
}

void AgentChannel::drain(const std::function<void(ToHost&)>& handle) {
    replies_.clear();
    while (receive(handle)) descriptors_.clear();
}

bool AgentChannel::receive(const std::function<void(ToHost&)>& handle) {
    const auto size = os::receive_with(socket_.get(), frames_.space(), descriptors_, 0);
    if (size < 0 && errno == EMFILE) os::fail_errno("cannot take an MPI rank's connection");
    if (size <= 0) return false;
    frames_.commit(static_cast<std::size_t>(size));
    while (const auto frame = frames_.next()) {
        auto message = decode<ToHost>(*frame);
        if (const auto* answer = std::get_if<Answer>(&message)) {
            const auto reply = replies_.extract(answer->id);
            if (reply) reply.mapped()(answer->error ? &*answer->error : nullptr, answer->body);
        } else {
            handle(message);
        }
    }
    return true;
}

void AgentChannel::run_tasks() {
    eventfd_t count = 0;
    ::eventfd_read(wake_.get(), &count);
    std::vector<Task> tasks;
    {
        const std::scoped_lock lock(posted_mutex_);
        tasks.swap(posted_);
    }
    for (const auto& task : tasks) task();
}

void AgentChannel::post(Task task) {
    {
        const std::scoped_lock lock(posted_mutex_);
        posted_.push_back(std::move(task));
    }
    ::eventfd_write(wake_.get(), 1);
}

void AgentChannel::after(Clock::duration delay, Task task) {
    timers_.emplace(Clock::now() + delay, std::move(task));
}

void AgentChannel::send(const FromHost& message) {
    std::string frame;
    wire::append_frame(frame, message);
    // If the agent has gone, run() finds the end of file.
    (void)os::write_all(socket_.get(), frame);
}

os::Descriptor AgentChannel::take_descriptor() {
    if (descriptors_.empty()) fail(Code::system, "a rank's connection was lost on its way");
    auto descriptor = std::move(descriptors_.front());
    descriptors_.pop_front();
    return descriptor;
}

void AgentChannel::report_finished(ProcessName rank, Reply reply) {
    send(Finished{.id = expect(std::move(reply)), .rank = rank});
}

std::uint64_t AgentChannel::expect(Reply reply) {
    replies_.emplace(++last_id_, std::move(reply));
    return last_id_;
}

}  // namespace covey::pmix
