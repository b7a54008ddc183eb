#include "covey/base/codec.hpp"

#include <cstring>

#include "covey/base/error.hpp"
#include "covey/base/limits.hpp"

namespace covey::codec {

static_assert(std::endian::native == std::endian::little, "lengths are copied as they lie");

void malformed() { fail(Code::system, "received a malformed message"); }

std::size_t Writer::begin_block() {
    out_.append(sizeof(std::uint32_t), '\0');
    return out_.size();
}

void Writer::end_block(std::size_t begun) {
    const std::size_t size = out_.size() - begun;
    if (size > max_frame_bytes) {
        fail(Code::invalid_argument, "a message of ", size, " bytes is past the limit of ",
             max_frame_bytes / mebibyte, " MiB; send the data in parts");
    }
    const auto length = static_cast<std::uint32_t>(size);
    std::memcpy(&out_[begun - sizeof length], &length, sizeof length);
}

std::uint64_t Reader::number() {
    std::uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && !rest_.empty(); shift += 7) {
        const auto byte = static_cast<unsigned char>(rest_.front());
        rest_.remove_prefix(1);
        value |= std::uint64_t{byte & 0x7fU} << shift;
        if (byte < 0x80) return value;
    }
    malformed();
}

Reader Reader::block() {
    std::uint32_t length = 0;
    std::memcpy(&length, take(sizeof length).data(), sizeof length);
    return Reader(take(length));
}

void Reader::skip(Shape shape) {
    switch (shape) {
        case Shape::number: number(); return;
        case Shape::bytes: bytes(); return;
        case Shape::block: block(); return;
    }
    malformed();
}

std::string_view Reader::take(std::uint64_t size) {
    if (size > rest_.size()) malformed();
    const auto taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
}

}  // namespace covey::codec
