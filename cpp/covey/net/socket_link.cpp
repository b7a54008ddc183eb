#include <sys/socket.h>

#include <deque>
#include <optional>
#include <system_error>

#include "covey/net/link.hpp"
#include "covey/os/unix_socket.hpp"

namespace covey::net {
namespace {

// Shared, so that it outlives a link that is destroyed inside one of its handlers.
struct SocketState : std::enable_shared_from_this<SocketState> {
    SocketState(Loop& its_loop, os::Descriptor descriptor)
        : loop(its_loop), socket(std::move(descriptor)) {
        watcher.emplace(loop, socket.get());
    }

    void await_input() {
        watcher->when_readable([this] { shared_from_this()->read(); });
    }

    void read() {
        std::span<char> room;
        try {
            room = frames.space();
        } catch (const Error& error) {
            report_closed(error.message);
            return;
        }
        const auto size = os::receive_with(socket.get(), room, received, MSG_DONTWAIT);
        if (size == 0 || (size < 0 && errno == ECONNRESET)) {
            report_closed({});
        } else if (size < 0 && errno != EAGAIN) {
            report_closed(errno == EMFILE ? "too many open files; raise the limit with ulimit -n"
                                          : std::generic_category().message(errno));
        } else {
            frames.commit(size < 0 ? 0 : static_cast<std::size_t>(size));
            deliver();
        }
    }

    void deliver() {
        try {
            while (socket) {
                const auto frame = frames.next();
                if (!frame) break;
                handlers.frame(*frame);
            }
        } catch (const Error& error) {
            report_closed(error.message);
        }
        // Deferred, so that answers are on their way before the time goes into watching again.
        loop.defer([self = shared_from_this()] {
            if (self->socket) self->await_input();
        });
    }

    void write() {
        while (socket && sent < outgoing.size()) {
            auto bytes = std::string_view(outgoing).substr(sent);
            const bool loaded = !cargo.empty();
            const int descriptor = loaded ? cargo.front().get() : -1;
            if (cargo.size() > 1) bytes = bytes.substr(0, 1);
            const auto size =
                os::send_with(socket.get(), bytes, {&descriptor, loaded ? 1U : 0U}, MSG_DONTWAIT);
            if (size < 0 && errno == EAGAIN) {
                await_room();
                return;
            }
            // The peer is gone. Reading reports that, after whatever it sent last.
            if (size < 0) break;
            if (loaded) cargo.pop_front();
            sent += static_cast<std::size_t>(size);
        }
        sent = 0;
        write_planned = false;
        outgoing.clear();
        if (outgoing.capacity() > 4 * mebibyte) outgoing.shrink_to_fit();
    }

    void await_room() {
        if (sent > outgoing.size() / 2) outgoing.erase(0, std::exchange(sent, 0));
        watcher->when_writable([this] { write(); });
    }

    void close() {
        watcher.reset();
        socket.reset();
    }

    void report_closed(std::string_view reason) {
        if (!socket) return;
        write();
        close();
        handlers.closed(reason);
    }

    Loop& loop;
    os::Descriptor socket;
    std::optional<Watcher> watcher;
    Link::Handlers handlers;
    wire::FrameReader frames;
    std::deque<os::Descriptor> received;
    std::deque<os::Descriptor> cargo;
    std::string outgoing;
    std::size_t sent = 0;
    bool write_planned = false;
    bool held = false;
};

class PlainSocketLink final : public SocketLink {
public:
    PlainSocketLink(Loop& loop, os::Descriptor socket)
        : state_(std::make_shared<SocketState>(loop, std::move(socket))) {}
    ~PlainSocketLink() override {
        state_->write();
        state_->close();
    }

    void start(Handlers handlers) override {
        state_->handlers = std::move(handlers);
        state_->await_input();
    }
    [[nodiscard]] std::size_t unsent_bytes() const override {
        return state_->outgoing.size() - state_->sent;
    }
    void flush() override { state_->write(); }
    void hold(bool held) override {
        state_->held = held;
        if (!held && state_->write_planned) state_->write();
    }
    void attach(os::Descriptor descriptor) override {
        state_->cargo.push_back(std::move(descriptor));
    }
    os::Descriptor take_descriptor() override {
        if (state_->received.empty()) fail(Code::system, "a descriptor did not arrive");
        auto descriptor = std::move(state_->received.front());
        state_->received.pop_front();
        return descriptor;
    }
    void limit_frames(std::size_t bytes) override { state_->frames.set_limit(bytes); }

private:
    std::string& outgoing() override {
        if (!std::exchange(state_->write_planned, true)) {
            state_->loop.defer([state = state_] {
                if (!state->held) state->write();
            });
        }
        return state_->outgoing;
    }

    std::shared_ptr<SocketState> state_;
};

}  // namespace

std::unique_ptr<SocketLink> SocketLink::over(Loop& loop, os::Descriptor socket) {
    return std::make_unique<PlainSocketLink>(loop, std::move(socket));
}

}  // namespace covey::net
