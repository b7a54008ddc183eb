#include "covey/registry/entry.hpp"

#include <algorithm>
#include <cstring>
#include <new>

namespace covey::registry {

// The key and the value follow in the same allocation.
struct Entry::Block {
    std::uint32_t key_size;
    std::uint32_t value_size;
    std::uint32_t value_capacity;
    ProcessName owner;

    char* key() { return reinterpret_cast<char*>(this + 1); }
    char* value() { return key() + key_size; }
};

Entry::Entry(std::string_view key, ValueView value, ProcessName owner) {
    const auto bytes = value.bytes();
    if (key.size() + bytes.size() > bytes_.size() || owner != no_owner) {
        spill(key, value, owner, bytes.size());
        return;
    }
    std::copy(bytes.begin(), bytes.end(), std::copy(key.begin(), key.end(), bytes_.begin()));
    key_size_ = static_cast<std::uint8_t>(key.size());
    value_size_ = static_cast<std::uint8_t>(bytes.size());
}

Entry::~Entry() {
    if (spilled()) ::operator delete(block());
}

void Entry::spill(std::string_view key, ValueView value, ProcessName owner, std::size_t capacity) {
    const auto bytes = value.bytes();
    void* const memory = ::operator new(sizeof(Block) + key.size() + capacity);
    auto* const made = new (memory)
        Block{static_cast<std::uint32_t>(key.size()), static_cast<std::uint32_t>(bytes.size()),
              static_cast<std::uint32_t>(capacity), owner};
    std::copy(bytes.begin(), bytes.end(), std::copy(key.begin(), key.end(), made->key()));
    std::memcpy(bytes_.data(), static_cast<const void*>(&memory), sizeof memory);
    key_size_ = spilled_mark;
}

Entry::Block* Entry::block() const {
    void* memory = nullptr;
    std::memcpy(static_cast<void*>(&memory), bytes_.data(), sizeof memory);
    return static_cast<Block*>(memory);
}

std::string_view Entry::spilled_key() const { return {block()->key(), block()->key_size}; }

ValueView Entry::value() const {
    return ValueView::trusted(spilled() ? std::string_view(block()->value(), block()->value_size)
                                        : std::string_view(bytes_.data() + key_size_, value_size_));
}

ProcessName Entry::owner() const { return spilled() ? block()->owner : no_owner; }

void Entry::append(ValueView item, ProcessName owner) {
    const auto size = value().bytes().size() + item.bytes().size();
    if (!spilled() || size > block()->value_capacity) {
        Entry roomier;
        roomier.spill(key(), value(), owner, size + size / 2);
        swap(roomier);
    }
    Block& held = *block();
    std::copy(item.bytes().begin(), item.bytes().end(), held.value() + held.value_size);
    held.value_size = static_cast<std::uint32_t>(size);
    held.owner = owner;
    set_list_size(held.value(), size);
}

void Entry::undo_append(std::size_t value_size, ProcessName owner) {
    Block& held = *block();
    held.value_size = static_cast<std::uint32_t>(value_size);
    held.owner = owner;
    set_list_size(held.value(), value_size);
}

}  // namespace covey::registry
