// The calls of the names service. Each method's comment gives its request and its answer.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "covey/base/fields.hpp"
#include "covey/base/limits.hpp"
#include "covey/base/process_name.hpp"

namespace covey::names {

// The longest key that PMIx carries, so that every name can reach an MPI program.
inline constexpr std::size_t max_name_bytes = 511;
inline constexpr std::size_t max_value_bytes = 16 * mebibyte;

// A bad name, value, range or persistence is an invalid_argument.
enum class Method : std::uint8_t {
    publish,    // Publish -> Nothing, or already_exists
    lookup,     // Lookup -> Publication, or not_found
    unpublish,  // Unpublish -> Nothing, or not_found or not_owner
    list,       // Nothing -> Listing of what the caller can see
};

// Who sees a name, narrowest first.
enum class Range : std::uint8_t { proc, local, nspace, session, global };
// When a name ends.
enum class Persistence : std::uint8_t { first_read, proc, app, session, indef };

// Users' words for them. An unknown word is an invalid_argument that lists the known ones.
Range parse_range(std::string_view word);
Persistence parse_persistence(std::string_view word);
std::string_view word_for(Range range);
std::string_view word_for(Persistence persistence);

struct Publish {
    std::string name;
    std::string value;
    bool binary = false;  // the value is bytes, not text
    Range range = Range::session;
    Persistence persistence = Persistence::session;
    bool replace = false;
    COVEY_FIELDS(name, value, binary, range, persistence, replace)
};

struct Lookup {
    std::string name;
    std::optional<Range> range;  // absent: the narrowest visible
    bool wait = false;           // until it is published, or the call is abandoned
    COVEY_FIELDS(name, range, wait)
};

struct Unpublish {
    std::string name;
    std::optional<Range> range;  // absent: the narrowest visible
    COVEY_FIELDS(name, range)
};

struct Publication {
    std::string name;
    std::string value;
    bool binary = false;
    Range range = Range::session;
    Persistence persistence = Persistence::session;
    ProcessName publisher;      // as its own session knows it
    std::optional<bool> alive;  // absent: the publisher is on another machine
    COVEY_FIELDS(name, value, binary, range, persistence, publisher, alive)
};

struct Listing {
    std::vector<Publication> publications;  // by name, then narrowest first
    std::vector<std::string> problems;      // a sentence for each damaged durable name
    COVEY_FIELDS(publications, problems)
};

}  // namespace covey::names
