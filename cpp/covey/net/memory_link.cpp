#include "covey/net/link.hpp"

namespace covey::net {
namespace {

// One direction: the frames on their way to an end, and that end's handlers.
struct Inbox : std::enable_shared_from_this<Inbox> {
    explicit Inbox(Loop& its_loop) : loop(its_loop) {}

    void plan_delivery() {
        if (!started || std::exchange(delivery_planned, true)) return;
        loop.defer([self = shared_from_this()] { self->deliver(); });
    }

    void deliver() {
        delivery_planned = false;
        const bool last = sender_gone;
        delivering.clear();
        delivering.swap(waiting);
        try {
            for (codec::Reader frames(delivering); open && !frames.done();) {
                handlers.frame(frames.block().rest());
            }
        } catch (const Error& error) {
            if (std::exchange(open, false)) handlers.closed(error.message);
        }
        if (last && std::exchange(open, false)) handlers.closed({});
    }

    Loop& loop;
    Link::Handlers handlers;
    std::string waiting;
    std::string delivering;
    bool started = false;
    bool open = true;
    bool sender_gone = false;
    bool delivery_planned = false;
};

class MemoryLink final : public Link {
public:
    MemoryLink(std::shared_ptr<Inbox> own, std::shared_ptr<Inbox> peers)
        : own_(std::move(own)), peers_(std::move(peers)) {}
    ~MemoryLink() override {
        own_->open = false;
        peers_->sender_gone = true;
        peers_->plan_delivery();
    }

    void start(Handlers handlers) override {
        own_->handlers = std::move(handlers);
        own_->started = true;
        own_->plan_delivery();
    }
    [[nodiscard]] std::size_t unsent_bytes() const override { return peers_->waiting.size(); }
    void flush() override {}

private:
    std::string& outgoing() override {
        peers_->plan_delivery();
        return peers_->waiting;
    }

    std::shared_ptr<Inbox> own_;
    std::shared_ptr<Inbox> peers_;
};

}  // namespace

std::pair<std::unique_ptr<Link>, std::unique_ptr<Link>> make_memory_links(Loop& loop) {
    const auto left = std::make_shared<Inbox>(loop);
    const auto right = std::make_shared<Inbox>(loop);
    return {std::make_unique<MemoryLink>(left, right), std::make_unique<MemoryLink>(right, left)};
}

}  // namespace covey::net
