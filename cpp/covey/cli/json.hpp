// Registry values as JSON, and back.
//
// Floats keep every bit and stay floats, and NaN and the infinities are spelled as Python does.
#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "covey/base/value.hpp"
#include "covey/cli/terminal.hpp"

namespace covey::cli {

// One line. Bytes that are not UTF-8 become \udc80 to \udcff, as in Python's file names.
std::string to_json(ValueView value);
// Nothing if the text is not JSON. What no value can hold throws invalid_argument.
std::optional<Value> from_json(std::string_view text);

template <class Items>
Value list_of(const Items& items) {
    std::string bytes;
    ValueWriter out(bytes);
    const auto begun = out.begin(ValueType::list);
    for (const auto& item : items) out.copy(Value(item).view());
    out.end(begun);
    return Value::adopt(std::move(bytes));
}

template <class Item>
Value or_none(const std::optional<Item>& item) {
    return item ? Value(*item) : Value();
}

std::string json_object(std::initializer_list<std::pair<std::string_view, Value>> members);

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
