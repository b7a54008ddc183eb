// One key and its value. The usual short pair lies within the entry's 18 bytes; a long or an owned
// one has a block of its own.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <utility>

#include "covey/base/value.hpp"

namespace covey::registry {

// An owner is a process, or a whole job if its rank is the wildcard.
inline constexpr ProcessName no_owner{};

class Entry {
public:
    Entry() = default;
    explicit Entry(std::string_view key, ValueView value = {}, ProcessName owner = no_owner);
    Entry(Entry&& other) noexcept { swap(other); }
    Entry& operator=(Entry&& other) noexcept {
        swap(other);
        return *this;
    }
    ~Entry();

    [[nodiscard]] std::string_view key() const {
        return spilled() ? spilled_key() : std::string_view(bytes_.data(), key_size_);
    }
    [[nodiscard]] ValueView value() const;
    [[nodiscard]] ProcessName owner() const;

    // These change a list where it lies, so a long run of appends takes linear time.
    void append(ValueView item, ProcessName owner);
    void undo_append(std::size_t value_size, ProcessName owner);

private:
    struct Block;
    static constexpr std::uint8_t spilled_mark = 0xff;

    [[nodiscard]] bool spilled() const { return key_size_ == spilled_mark; }
    [[nodiscard]] std::string_view spilled_key() const;
    [[nodiscard]] Block* block() const;
    void spill(std::string_view key, ValueView value, ProcessName owner, std::size_t capacity);
    void swap(Entry& other) noexcept {
        std::swap(bytes_, other.bytes_);
        std::swap(key_size_, other.key_size_);
        std::swap(value_size_, other.value_size_);
    }

    std::array<char, 16> bytes_{};  // the key and the value, or the address of a Block
    std::uint8_t key_size_ = 0;
    std::uint8_t value_size_ = 0;
};

}  // namespace covey::registry
