#include "covey/wire/node_messages.hpp"

#include "covey/base/text.hpp"

namespace covey::wire {
namespace {

// Every version must keep this line's form, or a mismatch could not be named.
constexpr std::string_view announcement_mark = "@covey-agent ";

}  // namespace

std::string own_version() {
    return concat("covey ", COVEY_VERSION, " (protocol ", protocol_version, ')');
}

std::string Announcement::line() const {
    return concat('\n', announcement_mark, node, ' ', version, '\n');
}

std::optional<Announcement> Announcement::in_line(std::string_view line) {
    if (!line.starts_with(announcement_mark)) return std::nullopt;
    line.remove_prefix(announcement_mark.size());
    const auto node = line.substr(0, line.find(' '));
    return Announcement{std::string(node), std::string(trim(line.substr(node.size())))};
}

std::string Assignment::opening() const {
    auto bytes = own_version() + '\n';
    append_frame(bytes, *this);
    return bytes;
}

}  // namespace covey::wire
