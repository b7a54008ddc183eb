// Writing and reading the lists of keys and values that every PMIx call takes.
#pragma once

#include <cstdint>
#include <list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "covey/pmix/abi.hpp"

namespace covey::pmix {

using Infos = std::span<const abi::Info>;

template <std::size_t Size>
void set_text(std::array<char, Size>& field, std::string_view text) {
    field[text.copy(field.data(), Size - 1)] = '\0';
}

abi::Proc make_proc(std::string_view nspace, std::uint32_t rank);
// Null if the key is absent.
const abi::Value* find_value(Infos infos, std::string_view key);
// Empty unless the key holds a string.
std::string find_text(Infos infos, std::string_view key);
// The strings before the null one. The list itself may be null.
std::vector<std::string> strings_in(char** list);

// Owns all that its entries point to.
class InfoList {
public:
    InfoList() = default;
    InfoList(InfoList&&) = default;
    ~InfoList();

    void flag(std::string_view key, bool value) { add(key, abi::Type::boolean).boolean = value; }
    void size(std::string_view key, std::size_t value) { add(key, abi::Type::size).size = value; }
    void rank(std::string_view key, std::uint32_t value) {
        add(key, abi::Type::rank).uint32 = value;
    }
    void uint16(std::string_view key, std::size_t value) {
        add(key, abi::Type::uint16).uint16 = static_cast<std::uint16_t>(value);
    }
    void uint32(std::string_view key, std::size_t value) {
        add(key, abi::Type::uint32).uint32 = static_cast<std::uint32_t>(value);
    }
    void text(std::string_view key, std::string value);
    void proc(std::string_view key, const abi::Proc& value);
    void procs(std::string_view key, std::vector<abi::Proc> value);
    void nested(std::string_view key, InfoList value);
    // In memory from malloc, which libpmix may take over by clearing the pointer.
    void bytes(std::string_view key, std::string_view value);

    [[nodiscard]] abi::Info* data() { return infos_.data(); }
    [[nodiscard]] std::size_t count() const { return infos_.size(); }

private:
    abi::Value& add(std::string_view key, abi::Type type);

    std::vector<abi::Info> infos_;
    std::list<std::string> texts_;
    std::list<abi::Array> arrays_;
    std::list<std::vector<abi::Proc>> procs_;
    std::list<InfoList> nested_;
};

}  // namespace covey::pmix
