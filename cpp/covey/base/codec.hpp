// Turns messages into bytes and back, from their COVEY_FIELDS lists.
//
// A message is a run of fields. Each begins with a key that holds its position and its shape: a
// variable-length number, counted bytes, or a block with a four-byte length. Unknown fields are
// skipped and absent ones keep their defaults. Lists carry no count, so nothing is allocated for
// data that has not arrived. A string_view field points into the input, without a copy.
#pragma once

#include <bit>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "covey/base/fields.hpp"

namespace covey {

// The message with no fields.
struct Nothing {
    COVEY_FIELDS()
};

namespace codec {

enum class Shape : std::uint8_t { number, bytes, block };

[[noreturn]] void malformed();

class Writer {
public:
    explicit Writer(std::string& out) : out_(out) {}

    void number(std::uint64_t value) {
        for (; value >= 0x80; value >>= 7U) out_ += static_cast<char>(value | 0x80U);
        out_ += static_cast<char>(value);
    }
    void bytes(std::string_view value) {
        number(value.size());
        out_ += value;
    }
    std::size_t begin_block();
    void end_block(std::size_t begun);

private:
    std::string& out_;
};

class Reader {
public:
    explicit Reader(std::string_view input) : rest_(input) {}

    [[nodiscard]] bool done() const { return rest_.empty(); }
    [[nodiscard]] std::string_view rest() const { return rest_; }
    std::uint64_t number();
    std::string_view bytes() { return take(number()); }
    Reader block();
    void skip(Shape shape);

private:
    std::string_view take(std::uint64_t size);

    std::string_view rest_;
};

// A type that is already bytes, such as a registry value. from_bytes must check them.
template <class T>
concept Opaque = requires(const T& value, std::string_view bytes) {
    std::string_view{value.bytes()};
    T::from_bytes(bytes);
};
template <class T>
concept Text = std::is_same_v<T, std::string> || std::is_same_v<T, std::string_view>;
template <class T>
concept Number = std::is_arithmetic_v<T> || std::is_enum_v<T>;

template <class T, template <class...> class Template>
inline constexpr bool is_a = false;
template <template <class...> class Template, class... Arguments>
inline constexpr bool is_a<Template<Arguments...>, Template> = true;

template <class T>
inline constexpr Shape shape_of = Number<T>                ? Shape::number
                                  : (Text<T> || Opaque<T>) ? Shape::bytes
                                                           : Shape::block;

template <class T>
void write(Writer& out, const T& value);
template <class T>
void read(Reader& in, T& value);

template <class T>
void write_field(Writer& out, std::uint64_t position, const T& field) {
    out.number((position << 2U) | static_cast<std::uint64_t>(shape_of<T>));
    write(out, field);
}

template <class T>
void read_field(Reader& in, Shape shape, T& field) {
    if (shape != shape_of<T>) malformed();
    read(in, field);
}

template <class T>
void write_contents(Writer& out, const T& value) {
    if constexpr (is_a<T, std::vector>) {
        for (const auto& item : value) write(out, item);
    } else if constexpr (is_a<T, std::optional>) {
        if (value) write(out, *value);
    } else if constexpr (is_a<T, std::pair>) {
        write(out, value.first);
        write(out, value.second);
    } else if constexpr (is_a<T, std::variant>) {
        out.number(value.index());
        std::visit([&](const auto& held) { write(out, held); }, value);
    } else {
        std::uint64_t position = 0;
        std::apply([&](const auto&... field) { (write_field(out, position++, field), ...); },
                   value.fields());
    }
}

template <class... Kinds>
void read_variant(Reader& in, std::variant<Kinds...>& value) {
    const auto wanted = in.number();
    std::uint64_t index = 0;
    const bool known =
        ((index++ == wanted && (read(in, value.template emplace<Kinds>()), true)) || ...);
    if (!known) malformed();
}

template <class T>
void read_contents(Reader in, T& value) {
    if constexpr (is_a<T, std::vector>) {
        value.clear();
        while (!in.done()) read(in, value.emplace_back());
    } else if constexpr (is_a<T, std::optional>) {
        value.reset();
        if (!in.done()) read(in, value.emplace());
    } else if constexpr (is_a<T, std::pair>) {
        read(in, value.first);
        read(in, value.second);
    } else if constexpr (is_a<T, std::variant>) {
        read_variant(in, value);
    } else {
        while (!in.done()) {
            const auto key = in.number();
            const auto shape = static_cast<Shape>(key & 3U);
            std::uint64_t position = 0;
            const auto take = [&](auto&... field) {
                return ((position++ == key >> 2U && (read_field(in, shape, field), true)) || ...);
            };
            if (!std::apply(take, value.fields())) in.skip(shape);
        }
    }
}

template <class T>
void write(Writer& out, const T& value) {
    if constexpr (std::is_same_v<T, double>) {
        out.number(std::bit_cast<std::uint64_t>(value));
    } else if constexpr (Number<T>) {
        out.number(static_cast<std::uint64_t>(value));
    } else if constexpr (Text<T>) {
        out.bytes(value);
    } else if constexpr (Opaque<T>) {
        out.bytes(value.bytes());
    } else {
        const auto begun = out.begin_block();
        write_contents(out, value);
        out.end_block(begun);
    }
}

template <class T>
void read(Reader& in, T& value) {
    if constexpr (std::is_same_v<T, double>) {
        value = std::bit_cast<double>(in.number());
    } else if constexpr (Number<T>) {
        const auto number = in.number();
        value = static_cast<T>(number);
        if (static_cast<std::uint64_t>(value) != number) malformed();
    } else if constexpr (Text<T>) {
        value = in.bytes();
    } else if constexpr (Opaque<T>) {
        value = T::from_bytes(in.bytes());
    } else {
        read_contents(in.block(), value);
    }
}

}  // namespace codec

// A message is a struct with COVEY_FIELDS, or a vector, optional, pair or variant.
template <class Message>
std::string encode(const Message& message) {
    std::string bytes;
    codec::Writer out(bytes);
    codec::write_contents(out, message);
    return bytes;
}

// Throws Error(system) on malformed bytes. An enum may hold any value of its underlying type.
template <class Message>
Message decode(std::string_view bytes) {
    Message message{};
    codec::read_contents(codec::Reader(bytes), message);
    return message;
}

}  // namespace covey
