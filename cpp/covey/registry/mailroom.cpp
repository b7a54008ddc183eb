#include "covey/registry/mailroom.hpp"

#include "covey/base/codec.hpp"
#include "covey/registry/store.hpp"

namespace covey::registry {
namespace {

// Small notices travel together, up to this size.
constexpr std::size_t full_push_bytes = 128 * kibibyte;
// Room for two of the largest values, and the frame around them.
constexpr std::size_t max_notice_bytes = max_frame_bytes - mebibyte;

}  // namespace

Watcher::Parcel Mailroom::wrap(const Notice& notice) {
    Watcher::Parcel parcel{.offset = notices_.size()};
    codec::Writer out(notices_);
    codec::write(out, notice);
    parcel.size = notices_.size() - parcel.offset;
    if (parcel.size > max_notice_bytes) fail(Code::invalid_argument, "a notice is too large");
    if (const auto* event = std::get_if<Event>(&notice)) {
        parcel.revision = event->revision;
        parcel.costs_credit = event->kind != EventKind::existing;
    } else if (const auto* firing = std::get_if<Firing>(&notice)) {
        parcel.revision = firing->revision;
    } else {
        parcel.costs_credit = false;
    }
    return parcel;
}

Watcher::Parcel Mailroom::wrap_again(std::string_view encoded) {
    const Watcher::Parcel parcel{.offset = notices_.size(), .size = encoded.size()};
    notices_ += encoded;
    return parcel;
}

void Mailroom::stage(Watcher& watcher, const Watcher::Parcel& parcel) {
    if (watcher.leaving) return;
    if (watcher.staged.empty()) addressees_.push_back(&watcher);
    watcher.staged.push_back(parcel);
}

void Mailroom::stage_for_all(const Watch& watch, const Watcher::Parcel& parcel) {
    for (Watcher* watcher : watch.watchers) stage(*watcher, parcel);
}

std::vector<Watcher*> Mailroom::send() {
    std::vector<Watcher*> overflowed;
    for (Watcher* watcher : addressees_) {
        if (!send_to(*watcher)) {
            add_to_push(*watcher,
                        encode(std::vector<Notice>{overflow_error(watcher->last_revision)}));
            overflowed.push_back(watcher);
        }
        finish_push(*watcher);
    }
    discard();
    return overflowed;
}

bool Mailroom::send_to(Watcher& watcher) {
    for (const auto& parcel : watcher.staged) {
        if (parcel.costs_credit) {
            if (watcher.notice_credit == 0 || watcher.byte_credit <= 0) return false;
            --watcher.notice_credit;
            watcher.byte_credit -= static_cast<std::int64_t>(parcel.size);
        }
        watcher.last_revision = parcel.revision;
        add_to_push(watcher, contents(parcel));
    }
    return true;
}

void Mailroom::add_to_push(const Watcher& watcher, std::string_view notice) {
    if (push_.size() + notice.size() > full_push_bytes) finish_push(watcher);
    if (notice.size() > full_push_bytes) {
        outbox_.push(watcher.client, watcher.stream, notice);
    } else {
        push_ += notice;
    }
}

void Mailroom::finish_push(const Watcher& watcher) {
    if (!push_.empty()) outbox_.push(watcher.client, watcher.stream, push_);
    push_.clear();
}

void Mailroom::discard() {
    for (Watcher* watcher : addressees_) recycle(watcher->staged);
    addressees_.clear();
    recycle(notices_);
}

}  // namespace covey::registry
