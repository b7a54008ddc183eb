#include "covey/mapping/rankfile.hpp"

#include <algorithm>
#include <unordered_set>

#include "covey/base/error.hpp"
#include "covey/mapping/hardware.hpp"
#include "covey/mapping/host_list.hpp"
#include "covey/mapping/lines.hpp"
#include "covey/mapping/request.hpp"

namespace covey::mapping {
namespace {

RankLine parse_rank_line(const Words& words) {
    const auto equals = words.size() > 1 ? words[1].find('=') : std::string_view::npos;
    const auto slot = words.size() > 2 ? lower(words[2]) : "";
    const bool has_slot = slot.starts_with("slot=") || slot.starts_with("slots=");
    if (lower(words[0]) != "rank" || equals == std::string_view::npos ||
        words.size() != (has_slot ? 3U : 2U)) {
        fail(Code::invalid_argument, "expected a line such as 'rank 0=n1 slot=0-3'");
    }
    const auto number = words[1].substr(0, equals);
    const auto rank = parse_number<std::uint32_t>(number);
    if (!rank || *rank >= max_ranks) {
        fail(Code::invalid_argument, "a rank must be a number below the limit of ", max_ranks,
             ", not ", quote(number));
    }
    const auto host = words[1].substr(equals + 1);
    auto mentions = parse_host_list({std::string(host)});
    if (mentions.size() > 1 || mentions[0].slots || mentions[0].all_cores) {
        fail(Code::invalid_argument, "a rank needs one host's name, not ", quote(host));
    }
    RankLine line{.rank = *rank, .host = text_of(mentions[0])};
    if (has_slot) {
        line.slot = slot.substr(slot.find('=') + 1);
        parse_slot(line.slot);
    }
    return line;
}

}  // namespace

std::vector<CpuGroup> parse_slot(std::string_view slot) {
    std::vector<CpuGroup> groups;
    std::size_t listed = 0;
    for (auto text : split(slot, ';')) {
        auto& group = groups.emplace_back();
        if (const auto colon = text.find(':'); colon != std::string_view::npos) {
            auto package = text.substr(0, colon);
            if (package.starts_with('s') || package.starts_with('p')) package.remove_prefix(1);
            group.package = parse_number<std::uint32_t>(package);
            if (!group.package) {
                fail(Code::invalid_argument, "slot needs one package's number before ':', as in ",
                     "1:0-2, not ", quote(text));
            }
            text.remove_prefix(colon + 1);
        }
        if (text != "*") group.indices = parse_index_list(text, "slot");
        listed += group.indices.size() + 1;
        if (listed > 2 * std::size_t{max_cpus}) {
            fail(Code::invalid_argument, "slot is past the limit of ", max_cpus, " CPUs");
        }
    }
    return groups;
}

std::vector<RankLine> parse_rankfile(std::string_view text, std::string_view file_name) {
    std::vector<RankLine> lines;
    std::unordered_set<std::uint32_t> seen;
    for_each_line(text, file_name, "=:,;-", [&](const Words& words) {
        lines.push_back(parse_rank_line(words));
        if (!seen.insert(lines.back().rank).second) {
            fail(Code::invalid_argument, "rank ", lines.back().rank,
                 " has a line already; give each rank one");
        }
    });
    if (lines.empty()) {
        fail(Code::invalid_argument, quote(file_name),
             " places no rank; write lines such as 'rank 0=n1 slot=0-3'");
    }
    std::ranges::sort(lines, {}, &RankLine::rank);
    return lines;
}

}  // namespace covey::mapping
