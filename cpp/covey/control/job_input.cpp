#include "covey/control/job_input.hpp"

namespace covey::control {

void JobInput::attempt_placed(Job& job) {
    const auto& input = job.spec->input;
    if (input.kind == jobs::InputKind::none) return;
    const auto& placement = job.status.placement;
    jobs::check_input_rank(input, placement.size());
    Feed feed;
    if (input.rank == ProcessName::any) {
        for (const auto& [node, name] : job.status.nodes) feed.readers.insert(node);
    } else {
        feed.readers.insert(placement[input.rank].node);
    }
    feed.busy = feed.readers;
    if (input.kind == jobs::InputKind::file) feed.next = effects_.open_input(input.data);
    if (input.kind == jobs::InputKind::bytes) {
        feed.next = [rest = std::string_view(input.data)]() mutable {
            const auto piece = rest.substr(0, input_piece_bytes);
            rest.remove_prefix(piece.size());
            return std::string(piece);
        };
    }
    feeds_[job.id()] = std::move(feed);
}

void JobInput::on(NodeId node, const wire::InputTaken& taken) {
    const auto found = feeds_.find(taken.job);
    if (found == feeds_.end()) return;
    if (!taken.wants_more) found->second.readers.erase(node);
    if (found->second.busy.erase(node) == 0) return;
    try {
        feed(taken.job, found->second);
    } catch (const Error& error) {
        scheduler_.fail(scheduler_.jobs().at(taken.job),
                        {.reason = jobs::Reason::lost, .message = error.message});
    }
}

void JobInput::node_done(const Job& job, NodeId node) {
    if (!job.run->stopping) on(node, {job.id(), false});
}

void JobInput::feed(JobId job, Feed& feed) {
    if (!feed.busy.empty() || feed.readers.empty()) return;
    if (feed.next) {
        send({job, feed.next()});
    } else if (const Audience* submitter = output_.foreground(job)) {
        outbox_.push(submitter->client, submitter->stream,
                     encode(jobs::JobEvent{jobs::InputWanted{}}));
    } else {
        send({job, {}});
    }
}

void JobInput::send(const jobs::SendInput& piece) {
    const auto found = feeds_.find(piece.job);
    if (found == feeds_.end()) return;
    for (const NodeId node : found->second.readers) effects_.send(node, piece);
    found->second.busy = found->second.readers;
    if (piece.bytes.empty()) feeds_.erase(found);
}

}  // namespace covey::control
