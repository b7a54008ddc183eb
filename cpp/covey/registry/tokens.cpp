#include "covey/registry/tokens.hpp"

#include <algorithm>

#include "covey/base/codec.hpp"
#include "covey/base/error.hpp"

namespace covey::registry {

void check_name(std::string_view name, std::string_view what) {
    if (name.size() > max_name_bytes) {
        fail(Code::invalid_argument, "a ", what, " may have at most ", max_name_bytes,
             " bytes, and ", quote(name), " has ", name.size(), "; keep long text in a value");
    }
}

void make_set(Names& names) {
    std::sort(names.begin(), names.end());
    names.erase(std::unique(names.begin(), names.end()), names.end());
}

std::string Tokens::pack(Names tokens) {
    make_set(tokens);
    if (tokens.size() > max_tokens) {
        fail(Code::invalid_argument, "a container may have at most ", max_tokens, " tokens, not ",
             tokens.size(), "; keep the rest as keys");
    }
    std::string packed;
    codec::Writer out(packed);
    for (const auto token : tokens) {
        check_name(token, "token");
        out.bytes(token);
    }
    return packed;
}

Tokens Tokens::from_bytes(std::string_view bytes) {
    std::string_view previous;
    std::size_t count = 0;
    for (codec::Reader in(bytes); !in.done(); ++count) {
        const auto token = in.bytes();
        const bool in_order = count == 0 || previous < token;
        if (!in_order || count == max_tokens || token.size() > max_name_bytes) codec::malformed();
        previous = token;
    }
    return Tokens(bytes);
}

Names Tokens::list() const {
    Names tokens;
    for (codec::Reader in(bytes_); !in.done();) tokens.push_back(in.bytes());
    return tokens;
}

bool Tokens::operator<(const Tokens& other) const {
    codec::Reader mine(bytes_);
    codec::Reader theirs(other.bytes_);
    while (!mine.done() && !theirs.done()) {
        if (const int order = mine.bytes().compare(theirs.bytes()); order != 0) return order < 0;
    }
    return !theirs.done();
}

}  // namespace covey::registry
