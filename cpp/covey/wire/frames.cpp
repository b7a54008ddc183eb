#include "covey/wire/frames.hpp"

#include <algorithm>
#include <cstring>
#include <new>

#include "covey/base/error.hpp"

namespace covey::wire {

void append_encoded_frame(std::string& out, std::string_view encoded) {
    codec::Writer writer(out);
    const auto begun = writer.begin_block();
    out += encoded;
    writer.end_block(begun);
}

std::span<char> FrameReader::space() {
    constexpr std::size_t smallest = 4 * kibibyte;
    constexpr std::size_t comfortable = 256 * kibibyte;
    const bool was_filled = end_ == buffer_.size();
    if (begin_ > 0) {
        std::memmove(buffer_.data(), buffer_.data() + begin_, end_ - begin_);
        end_ -= begin_;
        begin_ = 0;
    }
    if (end_ == 0 && buffer_.size() > 16 * comfortable) {
        std::string(comfortable, '\0').swap(buffer_);
    } else if (end_ == buffer_.size() || (was_filled && buffer_.size() < comfortable)) {
        try {
            buffer_.resize(std::max(smallest, 2 * buffer_.size()));
        } catch (const std::bad_alloc&) {
            fail(Code::system, "there is no memory for a message of more than ", end_, " bytes");
        }
    }
    return std::span(buffer_).subspan(end_);
}

void FrameReader::feed(std::string_view bytes) {
    while (!bytes.empty()) {
        const auto room = space();
        const auto size = bytes.copy(room.data(), room.size());
        commit(size);
        bytes.remove_prefix(size);
    }
}

std::optional<std::string_view> FrameReader::next() {
    std::uint32_t length = 0;
    if (end_ - begin_ < sizeof length) return std::nullopt;
    std::memcpy(&length, buffer_.data() + begin_, sizeof length);
    if (length > limit_) {
        fail(Code::system, "a frame of ", length, " bytes is past the limit of ", limit_);
    }
    if (end_ - begin_ - sizeof length < length) return std::nullopt;
    const std::string_view frame(buffer_.data() + begin_ + sizeof length, length);
    begin_ += sizeof length + length;
    return frame;
}

}  // namespace covey::wire
