#include "covey/base/value.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "covey/base/codec.hpp"
#include "covey/base/error.hpp"

namespace covey {
namespace {

[[noreturn]] void value_too_deep() {
    fail(Code::invalid_argument, "a value may nest lists and dicts at most ", max_value_depth,
         " deep, and may not contain itself; flatten it");
}

[[noreturn]] void value_too_large() {
    fail(Code::invalid_argument, "a value may hold at most ", max_value_bytes / mebibyte,
         " MiB; store it in parts");
}

// Takes encoded values apart from the front, checking every length.
class ValueCursor {
public:
    explicit ValueCursor(std::string_view bytes) : rest_(bytes) {}

    [[nodiscard]] std::string_view rest() const { return rest_; }
    std::string_view take(std::uint64_t size) {
        if (size > rest_.size()) codec::malformed();
        const auto taken = rest_.substr(0, size);
        rest_.remove_prefix(size);
        return taken;
    }
    template <class Plain>
    Plain fixed() {
        Plain value{};
        std::memcpy(&value, take(sizeof value).data(), sizeof value);
        return value;
    }
    std::uint64_t number() {
        std::uint64_t value = 0;
        for (unsigned shift = 0; shift < 64; shift += 7) {
            const auto byte = fixed<std::uint8_t>();
            value |= std::uint64_t{byte & 0x7fU} << shift;
            if (byte < 0x80) return value;
        }
        codec::malformed();
    }
    std::string_view counted() { return take(number()); }

    ArrayView array() {
        ArrayView array{.dtype = counted()};
        for (auto axes = number(); axes > 0; --axes) array.shape.push_back(number());
        array.data = counted();
        return array;
    }

    // Passes one value, without looking inside a list or a dict.
    ValueView next() {
        const auto from = rest_;
        switch (fixed<ValueType>()) {
            case ValueType::none: break;
            case ValueType::boolean: take(1); break;
            case ValueType::integer: number(); break;
            case ValueType::real: take(sizeof(double)); break;
            case ValueType::text:
            case ValueType::binary: counted(); break;
            case ValueType::process_name: take(sizeof(JobId) + sizeof(Rank)); break;
            case ValueType::array: array(); break;
            case ValueType::list:
            case ValueType::dict: take(fixed<std::uint32_t>()); break;
            default: codec::malformed();
        }
        return ValueView::trusted(from.substr(0, from.size() - rest_.size()));
    }

private:
    std::string_view rest_;
};

// Checks all that a value holds, and gives its depth.
int checked_value_depth(ValueView value, int allowed) {
    const bool is_dict = value.type() == ValueType::dict;
    if (!is_dict && value.type() != ValueType::list) return 0;
    if (allowed == 0) value_too_deep();
    int deepest = 0;
    for (ValueCursor in(value.bytes().substr(list_header_bytes)); !in.rest().empty();) {
        if (is_dict && in.next().type() != ValueType::text) codec::malformed();
        deepest = std::max(deepest, checked_value_depth(in.next(), allowed - 1));
    }
    return deepest + 1;
}

std::vector<std::pair<std::string_view, ValueView>> sorted_dict_items(ValueView dict) {
    std::vector<std::pair<std::string_view, ValueView>> pairs;
    const auto items = dict.items();
    for (std::size_t i = 0; i < items.size(); i += 2) {
        pairs.emplace_back(items[i].text(), items[i + 1]);
    }
    std::sort(pairs.begin(), pairs.end(),
              [](const auto& left, const auto& right) { return left.first < right.first; });
    return pairs;
}

template <class Plain>
void append_plain(std::string& out, Plain value) {
    const auto bytes = std::bit_cast<std::array<char, sizeof value>>(value);
    out.append(bytes.data(), bytes.size());
}

}  // namespace

std::string_view type_name(ValueType type) {
    static constexpr std::array names{"ABSENT", "None",        "bool",  "int",  "float", "str",
                                      "bytes",  "ProcessName", "array", "list", "dict"};
    return names.at(static_cast<std::size_t>(type));
}

ValueView ValueView::from_bytes(std::string_view bytes) {
    if (bytes.empty()) return {};
    if (bytes.size() > max_value_bytes) value_too_large();
    ValueCursor in(bytes);
    const auto value = in.next();
    if (!in.rest().empty()) codec::malformed();
    checked_value_depth(value, max_value_depth);
    return value;
}

std::int64_t ValueView::integer() const {
    const auto folded = ValueCursor(bytes_.substr(1)).number();
    return static_cast<std::int64_t>((folded >> 1U) ^ (0 - (folded & 1U)));
}

double ValueView::real() const { return ValueCursor(bytes_.substr(1)).fixed<double>(); }

std::string_view ValueView::text() const { return ValueCursor(bytes_.substr(1)).counted(); }

ProcessName ValueView::process_name() const {
    ValueCursor in(bytes_.substr(1));
    return {.job = in.fixed<JobId>(), .rank = in.fixed<Rank>()};
}

ArrayView ValueView::array() const { return ValueCursor(bytes_.substr(1)).array(); }

std::vector<ValueView> ValueView::items() const {
    std::vector<ValueView> items;
    for (ValueCursor in(bytes_.substr(list_header_bytes)); !in.rest().empty();) {
        items.push_back(in.next());
    }
    return items;
}

int ValueView::depth() const { return checked_value_depth(*this, max_value_depth); }

bool ValueView::operator==(const ValueView& other) const {
    if (bytes_ == other.bytes_) return true;
    if (type() != other.type()) return false;
    switch (type()) {
        case ValueType::real:
            return real() == other.real() || (std::isnan(real()) && std::isnan(other.real()));
        case ValueType::list:
            return bytes_.size() == other.bytes_.size() && items() == other.items();
        case ValueType::dict:
            return bytes_.size() == other.bytes_.size() &&
                   sorted_dict_items(*this) == sorted_dict_items(other);
        default: return false;
    }
}

void ValueWriter::boolean(bool value) {
    tag(ValueType::boolean);
    out_ += static_cast<char>(value);
}

void ValueWriter::integer(std::int64_t value) {
    tag(ValueType::integer);
    // The sign goes last, so that small negative numbers are short too.
    const auto doubled = static_cast<std::uint64_t>(value) << 1U;
    codec::Writer(out_).number(value < 0 ? ~doubled : doubled);
}

void ValueWriter::real(double value) {
    tag(ValueType::real);
    append_plain(out_, value);
}

void ValueWriter::process_name(ProcessName value) {
    tag(ValueType::process_name);
    append_plain(out_, value.job);
    append_plain(out_, value.rank);
}

void ValueWriter::array(const ArrayView& value) {
    tag(ValueType::array);
    codec::Writer writer(out_);
    writer.bytes(value.dtype);
    writer.number(value.shape.size());
    for (const auto length : value.shape) writer.number(length);
    writer.number(value.data.size());
    expect(value.data.size());
    out_ += value.data;
}

void ValueWriter::copy(ValueView value) {
    expect(value.bytes().size());
    out_ += value.bytes();
}

std::size_t ValueWriter::begin(ValueType list_or_dict) {
    if (++depth_ > max_value_depth) value_too_deep();
    const auto begun = out_.size();
    tag(list_or_dict);
    append_plain(out_, std::uint32_t{0});
    return begun;
}

void ValueWriter::end(std::size_t begun) {
    --depth_;
    expect(0);
    set_list_size(&out_[begun], out_.size() - begun);
}

void ValueWriter::expect(std::size_t more) const {
    if (more > max_value_bytes || out_.size() - start_ + more > max_value_bytes) value_too_large();
}

void ValueWriter::counted_bytes(ValueType type, std::string_view value) {
    tag(type);
    codec::Writer(out_).number(value.size());
    expect(value.size());
    out_ += value;
}

void set_list_size(char* list, std::size_t size) {
    const auto length = static_cast<std::uint32_t>(size - list_header_bytes);
    std::memcpy(list + 1, &length, sizeof length);
}

}  // namespace covey
