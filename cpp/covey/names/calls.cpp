#include "covey/names/calls.hpp"

#include <array>

#include "covey/base/error.hpp"

namespace covey::names {
namespace {

using Words = std::array<std::string_view, 5>;

constexpr Words range_words{"proc", "local", "nspace", "session", "global"};
constexpr Words persistence_words{"first_read", "proc", "app", "session", "indef"};

[[noreturn]] void fail_unknown(const Words& words, std::string_view what, std::string_view given) {
    fail(Code::invalid_argument, "unknown ", what, ' ', given, "; choose one of ",
         join({words.begin(), words.end()}, ", "));
}

std::size_t position_of(const Words& words, std::string_view what, std::string_view word) {
    for (std::size_t at = 0; at < words.size(); ++at) {
        if (words[at] == word) return at;
    }
    fail_unknown(words, what, quote(word));
}

std::string_view word_at(const Words& words, std::string_view what, std::size_t at) {
    if (at >= words.size()) fail_unknown(words, what, concat(at));
    return words[at];
}

}  // namespace

Range parse_range(std::string_view word) {
    return static_cast<Range>(position_of(range_words, "range", word));
}

Persistence parse_persistence(std::string_view word) {
    return static_cast<Persistence>(position_of(persistence_words, "persistence", word));
}

std::string_view word_for(Range range) {
    return word_at(range_words, "range", static_cast<std::size_t>(range));
}

std::string_view word_for(Persistence persistence) {
    return word_at(persistence_words, "persistence", static_cast<std::size_t>(persistence));
}

}  // namespace covey::names
