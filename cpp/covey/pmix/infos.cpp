#include "covey/pmix/infos.hpp"

#include <cstdlib>
#include <new>

namespace covey::pmix {

abi::Proc make_proc(std::string_view nspace, std::uint32_t rank) {
    abi::Proc proc{.rank = rank};
    set_text(proc.nspace, nspace);
    return proc;
}

const abi::Value* find_value(Infos infos, std::string_view key) {
    for (const auto& info : infos) {
        if (key == info.key.data()) return &info.value;
    }
    return nullptr;
}

std::string find_text(Infos infos, std::string_view key) {
    const auto* value = find_value(infos, key);
    const bool is_text = value != nullptr && value->type == abi::Type::string;
    return is_text && value->string != nullptr ? value->string : "";
}

std::vector<std::string> strings_in(char** list) {
    std::vector<std::string> strings;
    for (; list != nullptr && *list != nullptr; ++list) strings.emplace_back(*list);
    return strings;
}

InfoList::~InfoList() {
    for (const auto& info : infos_) {
        if (info.value.type == abi::Type::bytes) std::free(info.value.bytes.data);
    }
}

abi::Value& InfoList::add(std::string_view key, abi::Type type) {
    auto& info = infos_.emplace_back();
    set_text(info.key, key);
    info.value.type = type;
    return info.value;
}

void InfoList::text(std::string_view key, std::string value) {
    add(key, abi::Type::string).string = texts_.emplace_back(std::move(value)).c_str();
}

void InfoList::proc(std::string_view key, const abi::Proc& value) {
    add(key, abi::Type::proc).proc = procs_.emplace_back(1, value).data();
}

void InfoList::procs(std::string_view key, std::vector<abi::Proc> value) {
    auto& kept = procs_.emplace_back(std::move(value));
    arrays_.push_back({.type = abi::Type::proc, .size = kept.size(), .items = kept.data()});
    add(key, abi::Type::array).array = &arrays_.back();
}

void InfoList::nested(std::string_view key, InfoList value) {
    auto& kept = nested_.emplace_back(std::move(value));
    arrays_.push_back({.type = abi::Type::info, .size = kept.count(), .items = kept.data()});
    add(key, abi::Type::array).array = &arrays_.back();
}

void InfoList::bytes(std::string_view key, std::string_view value) {
    auto& bytes = add(key, abi::Type::bytes).bytes;
    bytes.data = static_cast<char*>(std::malloc(value.size() + 1));
    if (bytes.data == nullptr) throw std::bad_alloc();
    bytes.size = value.copy(bytes.data, value.size());
}

}  // namespace covey::pmix
