// Boost.JSON before 1.83 rounds floats wrongly, so this reads straight into a value's bytes.
#include <algorithm>
#include <set>

#include "covey/base/error.hpp"
#include "covey/base/json.hpp"

namespace covey {
namespace {

void append_utf8(std::string& out, unsigned code) {
    const unsigned more = code < 0x80 ? 0 : (code < 0x800 ? 1 : (code < 0x10000 ? 2 : 3));
    const unsigned lead = more == 0 ? 0 : 0xff80U >> more;
    out += static_cast<char>(lead | (code >> (6 * more)));
    for (unsigned left = more; left > 0; --left) {
        out += static_cast<char>(0x80U | ((code >> (6 * (left - 1))) & 0x3fU));
    }
}

// Each method returns false, or nothing, where the text stops being JSON.
class JsonReader {
public:
    JsonReader(std::string_view text, std::string& bytes, RawBytes raw_bytes)
        : rest_(text), out_(bytes), raw_bytes_(raw_bytes) {}

    bool document() { return value() && trim(rest_).empty(); }

private:
    bool skip(std::string_view word) {
        rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
        if (!rest_.starts_with(word)) return false;
        rest_.remove_prefix(word.size());
        return true;
    }

    bool value() {
        if (skip("[")) return items(ValueType::list, "]");
        if (skip("{")) return items(ValueType::dict, "}");
        if (rest_.starts_with('"')) {
            const auto text = string();
            if (text) out_.text(*text);
            return text.has_value();
        }
        const auto word = rest_.substr(0, rest_.find_first_of(",]} \t\r\n"));
        rest_.remove_prefix(word.size());
        if (word == "null") {
            out_.none();
        } else if (word == "true" || word == "false") {
            out_.boolean(word == "true");
        } else {
            return number(word);
        }
        return true;
    }

    bool number(std::string_view word) {
        const auto digits = word.substr(word.starts_with('-') ? 1 : 0);
        const auto whole = std::min(digits.find_first_not_of("0123456789"), digits.size());
        const bool special = word == "NaN" || digits == "Infinity";
        if (!special && (whole == 0 || (whole > 1 && digits[0] == '0'))) return false;
        if (whole == digits.size()) {
            const auto integer = parse_number<std::int64_t>(word);
            if (!integer) {
                fail(Code::invalid_argument, quote(word),
                     " does not fit in 64 bits; store it as a float or as text");
            }
            out_.integer(*integer);
            return true;
        }
        const auto real = parse_number<double>(word);
        if (real) out_.real(*real);
        return real.has_value() && !word.ends_with('.');
    }

    bool items(ValueType type, std::string_view close) {
        const auto begun = out_.begin(type);
        std::set<std::string> keys;
        for (bool first = true; !skip(close); first = false) {
            if (!first && !skip(",")) return false;
            if (type == ValueType::dict) {
                const auto key = string();
                if (!key || !skip(":")) return false;
                if (!keys.insert(*key).second) {
                    fail(Code::invalid_argument, "the key ", quote(*key), " comes twice; keep one");
                }
                out_.text(*key);
            }
            if (!value()) return false;
        }
        out_.end(begun);
        return true;
    }

    std::optional<std::string> string() {
        if (!skip("\"")) return std::nullopt;
        std::string text;
        while (true) {
            const auto stop = rest_.find_first_of("\"\\");
            if (stop == std::string_view::npos) return std::nullopt;
            text += rest_.substr(0, stop);
            rest_.remove_prefix(stop);
            if (skip("\"")) return text;
            if (!escape(text)) return std::nullopt;
        }
    }

    bool escape(std::string& text) {
        if (rest_.size() < 2) return false;
        if (const auto at = std::string_view("\"\\/bfnrt").find(rest_[1]);
            at != std::string_view::npos) {
            text += "\"\\/\b\f\n\r\t"[at];
            rest_.remove_prefix(2);
            return true;
        }
        auto code = code_unit();
        if (raw_bytes_ == RawBytes::restored && code && *code >= 0xdc80 && *code <= 0xdcff) {
            text += static_cast<char>(*code - 0xdc00);
            return true;
        }
        if (code && *code >= 0xd800 && *code < 0xe000) {
            const auto low = code_unit();
            if (*code >= 0xdc00 || !low || *low < 0xdc00 || *low >= 0xe000) return false;
            code = 0x10000 + ((*code - 0xd800) << 10U) + (*low - 0xdc00);
        }
        if (code) append_utf8(text, *code);
        return code.has_value();
    }

    std::optional<unsigned> code_unit() {
        constexpr std::size_t size = 6;
        if (!rest_.starts_with("\\u") || rest_.size() < size) return std::nullopt;
        unsigned code = 0;
        const char* end = rest_.data() + size;
        if (std::from_chars(rest_.data() + 2, end, code, 16).ptr != end) return std::nullopt;
        rest_.remove_prefix(size);
        return code;
    }

    std::string_view rest_;
    ValueWriter out_;  // bounds the depth, and so the recursion
    RawBytes raw_bytes_;
};

}  // namespace

std::optional<Value> from_json(std::string_view text, RawBytes raw_bytes) {
    std::string bytes;
    if (!JsonReader(text, bytes, raw_bytes).document()) return std::nullopt;
    return Value::adopt(std::move(bytes));
}

}  // namespace covey
