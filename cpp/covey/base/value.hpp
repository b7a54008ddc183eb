// The values that scripts and ranks share, kept as their encoded bytes.
//
// A value is a tag and a payload. Storing or forwarding one is a copy, and only its two ends ever
// take it apart. No bytes at all stand for "absent", which is never part of a list or a dict.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "covey/base/limits.hpp"
#include "covey/base/process_name.hpp"

namespace covey {

// An event carries two values, and must fit in a frame.
inline constexpr std::size_t max_value_bytes = 512 * mebibyte;
// Lists and dicts within each other. Bounds every recursion over a value.
inline constexpr int max_value_depth = 100;

// The numbers travel on the wire: append only.
enum class ValueType : std::uint8_t {
    absent,
    none,
    boolean,
    integer,
    real,
    text,
    binary,
    process_name,
    array,
    list,
    dict,
};

// The Python name of a type, for messages.
std::string_view type_name(ValueType type);

struct ArrayView {
    std::string_view dtype;  // as NumPy writes it, such as "<f8"
    std::vector<std::uint64_t> shape;
    std::string_view data;  // in C order
};

// A value whose bytes belong to someone else. Each accessor needs the type it is named for.
class ValueView {
public:
    ValueView() = default;  // absent
    // Throws Error unless the bytes are empty or one whole value within the limits.
    static ValueView from_bytes(std::string_view bytes);
    // For bytes that have been checked before.
    static ValueView trusted(std::string_view bytes) { return ValueView(bytes); }

    [[nodiscard]] std::string_view bytes() const { return bytes_; }
    [[nodiscard]] bool absent() const { return bytes_.empty(); }
    [[nodiscard]] ValueType type() const {
        return absent() ? ValueType::absent : static_cast<ValueType>(bytes_.front());
    }

    [[nodiscard]] bool boolean() const { return bytes_[1] != 0; }
    [[nodiscard]] std::int64_t integer() const;
    [[nodiscard]] double real() const;
    [[nodiscard]] std::string_view text() const;  // also of binary
    [[nodiscard]] ProcessName process_name() const;
    [[nodiscard]] ArrayView array() const;
    // A list's items, or a dict's keys and values in turn.
    [[nodiscard]] std::vector<ValueView> items() const;
    // 0 for a scalar, 1 for a list of scalars, and so on.
    [[nodiscard]] int depth() const;

    // Needs equal types. A dict's order does not count, and NaN equals NaN, so that
    // compare-and-set can replace one.
    bool operator==(const ValueView& other) const;

private:
    explicit ValueView(std::string_view bytes) : bytes_(bytes) {}

    std::string_view bytes_;
};

// Adds values to a string. What would pass a limit throws Error(invalid_argument).
class ValueWriter {
public:
    explicit ValueWriter(std::string& out) : out_(out), start_(out.size()) {}

    void none() { tag(ValueType::none); }
    void boolean(bool value);
    void integer(std::int64_t value);
    void real(double value);
    void text(std::string_view value) { counted_bytes(ValueType::text, value); }
    void binary(std::string_view value) { counted_bytes(ValueType::binary, value); }
    void process_name(ProcessName value);
    void array(const ArrayView& value);
    void copy(ValueView value);
    // Between these go a list's items, or a dict's keys (as text) and values in turn.
    std::size_t begin(ValueType list_or_dict);
    void end(std::size_t begun);
    // Throws if so many more bytes would pass the limit.
    void expect(std::size_t more) const;

private:
    void tag(ValueType type) { out_ += static_cast<char>(type); }
    void counted_bytes(ValueType type, std::string_view value);

    std::string& out_;
    std::size_t start_;
    int depth_ = 0;
};

// A list is this header and then its items, so it can grow and shrink at its end.
inline constexpr std::size_t list_header_bytes = 5;
// Makes the header of the list at `list` say that the whole is `size` bytes long.
void set_list_size(char* list, std::size_t size);

class Value {
public:
    Value() { ValueWriter(bytes_).none(); }  // None
    Value(bool value) { ValueWriter(bytes_).boolean(value); }
    template <class Integer>
        requires std::is_integral_v<Integer>
    Value(Integer value) {
        ValueWriter(bytes_).integer(static_cast<std::int64_t>(value));
    }
    Value(double value) { ValueWriter(bytes_).real(value); }
    Value(std::string_view value) { ValueWriter(bytes_).text(value); }
    Value(const std::string& value) : Value(std::string_view(value)) {}
    Value(const char* value) : Value(std::string_view(value)) {}
    Value(ProcessName value) { ValueWriter(bytes_).process_name(value); }
    explicit Value(ValueView value) : bytes_(value.bytes()) {}

    static Value from_bytes(std::string_view bytes) { return Value(ValueView::from_bytes(bytes)); }
    // Takes over what a ValueWriter wrote.
    static Value adopt(std::string bytes) {
        Value value;
        value.bytes_ = std::move(bytes);
        return value;
    }

    [[nodiscard]] std::string_view bytes() const { return bytes_; }
    [[nodiscard]] ValueView view() const { return ValueView::trusted(bytes_); }
    bool operator==(const Value& other) const { return view() == other.view(); }

private:
    std::string bytes_;
};

}  // namespace covey
