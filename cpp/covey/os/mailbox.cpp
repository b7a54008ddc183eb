#include "covey/os/mailbox.hpp"

#include <algorithm>

namespace covey::os {

bool MailSlot::close(std::string& message) {
    if (state_.exchange(closed, std::memory_order_acq_rel) != filled) return false;
    const std::size_t size = size_.load(std::memory_order_relaxed);
    message.assign(bytes_.data(), std::min(size, capacity));
    return true;
}

bool MailSlot::put(std::uint64_t ticket, std::string_view message) {
    if (message.size() > capacity || !is_open(ticket)) return false;
    message.copy(bytes_.data(), capacity);
    size_.store(static_cast<std::uint32_t>(message.size()), std::memory_order_relaxed);
    auto expected = opened + ticket;
    return state_.compare_exchange_strong(expected, filled, std::memory_order_release);
}

}  // namespace covey::os
