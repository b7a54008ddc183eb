#include "covey/base/utf8.hpp"

#include <array>
#include <bit>

namespace covey {

std::size_t utf8_letter_size(std::string_view text) {
    const auto lead = static_cast<unsigned char>(text.front());
    const auto size = static_cast<std::size_t>(std::countl_one(lead));
    if (size == 0) return 1;
    if (size == 1 || size > 4 || size > text.size()) return 0;
    unsigned code = lead & (0x7fU >> size);
    for (const char letter : text.substr(1, size - 1)) {
        const auto byte = static_cast<unsigned char>(letter);
        if ((byte & 0xc0U) != 0x80) return 0;
        code = (code << 6U) | (byte & 0x3fU);
    }
    constexpr std::array least{0x80U, 0x800U, 0x10000U};
    const bool surrogate = code >= 0xd800 && code < 0xe000;
    return code < least[size - 2] || code > 0x10ffff || surrogate ? 0 : size;
}

bool is_utf8(std::string_view text) {
    while (!text.empty()) {
        const auto size = utf8_letter_size(text);
        if (size == 0) return false;
        text.remove_prefix(size);
    }
    return true;
}

}  // namespace covey
