#include "covey/base/text.hpp"

namespace covey {

std::vector<std::string_view> split(std::string_view text, char separator) {
    std::vector<std::string_view> pieces;
    for (;;) {
        const auto at = text.find(separator);
        pieces.push_back(text.substr(0, at));
        if (at == std::string_view::npos) return pieces;
        text.remove_prefix(at + 1);
    }
}

std::string join(const std::vector<std::string>& pieces, std::string_view separator) {
    std::string out;
    for (const auto& piece : pieces) {
        if (&piece != pieces.data()) out += separator;
        out += piece;
    }
    return out;
}

std::string_view trim(std::string_view text) {
    constexpr std::string_view blanks = " \t\r\n\v\f";
    const auto first = text.find_first_not_of(blanks);
    if (first == std::string_view::npos) return {};
    return text.substr(first, text.find_last_not_of(blanks) - first + 1);
}

std::string lower(std::string_view text) {
    std::string out(text);
    for (char& letter : out) {
        if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
    }
    return out;
}

std::string printable(std::string_view text) {
    constexpr std::string_view digits = "0123456789abcdef";
    std::string out;
    for (std::size_t at = 0; at < text.size(); ++at) {
        auto byte = static_cast<unsigned char>(text[at]);
        // Terminals also obey U+0080 to U+009F, which UTF-8 writes as C2 80 to C2 9F.
        const bool high_control = byte == 0xc2 && at + 1 < text.size() &&
                                  (static_cast<unsigned char>(text[at + 1]) & 0xe0U) == 0x80;
        if (high_control) byte = static_cast<unsigned char>(text[++at]);
        if (byte == '\n') {
            out += "\\n";
        } else if (high_control || byte < 0x20 || byte == 0x7f) {
            out += concat("\\x", digits[byte >> 4U], digits[byte & 15U]);
        } else {
            out += text[at];
        }
    }
    return out;
}

std::string quote(std::string_view text) {
    constexpr std::size_t longest = 1024;
    return concat('\'', printable(text.substr(0, longest)), text.size() > longest ? "...'" : "'");
}

std::string counted(std::uint64_t count, std::string_view noun) {
    return concat(count, ' ', noun, count == 1 ? "" : "s");
}

}  // namespace covey
