#include "covey/mapping/lines.hpp"

#include <algorithm>

#include "covey/base/error.hpp"
#include "covey/mapping/hardware.hpp"

namespace covey::mapping {
namespace {

// Leaves one space between words, and none beside a joiner.
std::string with_plain_spacing(std::string_view line, std::string_view joiners) {
    const auto joins = [&](char letter) { return joiners.find(letter) != std::string_view::npos; };
    std::string plain;
    bool gap = false;
    constexpr std::string_view no_break_space = "\xc2\xa0";  // in text copied from a web page
    for (; !line.empty(); line.remove_prefix(1)) {
        const char letter = line.front();
        const bool no_break = line.starts_with(no_break_space);
        if (no_break) line.remove_prefix(no_break_space.size() - 1);
        if (no_break || letter == ' ' || letter == '\t') {
            gap = !plain.empty();
            continue;
        }
        if (gap && !joins(letter) && !joins(plain.back())) plain += ' ';
        plain += letter;
        gap = false;
    }
    return plain;
}

}  // namespace

void for_each_line(std::string_view text, std::string_view file_name, std::string_view joiners,
                   const std::function<void(const Words&)>& read) {
    constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
    if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
    if (text.find('\0') != std::string_view::npos) {
        fail(Code::invalid_argument, quote(file_name),
             " is UTF-16 or not text at all; save it as UTF-8");
    }
    for (std::size_t number = 1; !text.empty(); ++number) {
        const auto line = text.substr(0, text.find_first_of("\r\n"));
        text.remove_prefix(line.size());
        text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(text.size(), 1));
        const auto plain = with_plain_spacing(line.substr(0, line.find('#')), joiners);
        if (plain.empty()) continue;
        try {
            read(split(plain, ' '));
        } catch (const Error& error) {
            fail(error.code, printable(file_name), ", line ", number, ": ", error.message);
        }
    }
}

std::vector<std::uint32_t> parse_index_list(std::string_view text, std::string_view what) {
    std::vector<std::uint32_t> indices;
    for (const auto item : split(text, ',')) {
        const auto ends = split(item, '-');
        const auto first = parse_number<std::uint64_t>(trim(ends.front()));
        const auto last = parse_number<std::uint64_t>(trim(ends.back()));
        if (ends.size() > 2 || !first || !last || *first > *last) {
            fail(Code::invalid_argument, what,
                 " needs numbers and rising ranges, such as 0,2-3, not ", quote(text));
        }
        if (*last >= max_cpus || indices.size() + (*last - *first) >= max_cpus) {
            fail(Code::invalid_argument, what, ' ', quote(text), " is past the limit of ", max_cpus,
                 " CPUs");
        }
        for (auto index = *first; index <= *last; ++index) {
            indices.push_back(static_cast<std::uint32_t>(index));
        }
    }
    return indices;
}

}  // namespace covey::mapping
