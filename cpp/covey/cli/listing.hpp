// Prints a list of things, as JSON or as a table.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "covey/base/json.hpp"
#include "covey/cli/terminal.hpp"

namespace covey::cli {

// With an object on each line.
template <class Items, class AsJson>
void print_json_list(const Items& items, AsJson as_json) {
    std::string text;
    for (const auto& item : items) text += (text.empty() ? "[\n  " : ",\n  ") + as_json(item);
    print(text.empty() ? "[]\n" : text + "\n]\n");
}

// Prints a JSON list, or else a table.
template <class Items, class AsJson, class AsRow>
void print_listing(bool json, std::string_view headings, const Items& items, AsJson as_json,
                   AsRow as_row) {
    if (json) {
        print_json_list(items, as_json);
    } else {
        std::vector<Row> rows;
        rows.reserve(items.size());
        for (const auto& item : items) rows.push_back(as_row(item));
        print_table(headings, std::move(rows));
    }
}

}  // namespace covey::cli
