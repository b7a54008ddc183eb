#include "covey/jobs/stacks.hpp"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "covey/base/text.hpp"

namespace covey::jobs {
namespace {

using EqualStacks = std::vector<const Stack*>;

// "0-2, 5"
std::string rank_ranges(const EqualStacks& group) {
    std::vector<std::string> ranges;
    for (std::size_t first = 0, last = 0; first < group.size(); first = ++last) {
        while (last + 1 < group.size() && group[last + 1]->rank == group[last]->rank + 1) ++last;
        ranges.push_back(first == last ? concat(group[first]->rank)
                                       : concat(group[first]->rank, '-', group[last]->rank));
    }
    return join(ranges, ", ");
}

std::string stack_heading(const EqualStacks& group) {
    std::set<std::string_view> nodes;
    for (const Stack* stack : group) nodes.insert(stack->node);
    const auto where =
        nodes.size() == 1 ? printable(*nodes.begin()) : counted(nodes.size(), "node");
    if (group.size() > 1) return concat("ranks ", rank_ranges(group), " on ", where);
    const Stack& only = *group.front();
    return concat("rank ", only.rank, " on ", where,
                  only.pid == 0 ? "" : concat(", pid ", only.pid));
}

}  // namespace

std::string group_stacks(const std::vector<Stack>& stacks) {
    std::vector<EqualStacks> groups;
    std::unordered_map<std::string_view, std::size_t> positions;
    for (const auto& stack : stacks) {
        const auto [position, is_new] = positions.try_emplace(stack.text, groups.size());
        if (is_new) groups.emplace_back();
        groups[position->second].push_back(&stack);
    }
    std::ranges::sort(groups, {}, [](const EqualStacks& group) {
        return std::pair(-std::ssize(group), group.front()->rank);
    });
    std::string text;
    for (const auto& group : groups) {
        text += concat(text.empty() ? "" : "\n", stack_heading(group), ":\n");
        for (const auto line : split(trim(group.front()->text), '\n')) {
            text += line.empty() ? "\n" : concat("  ", printable(line), '\n');
        }
    }
    return text;
}

}  // namespace covey::jobs
