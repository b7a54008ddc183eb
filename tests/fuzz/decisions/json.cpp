// JSON from the command line and the history, and any value that a command may have to print as
// JSON.
#include "covey/base/json.hpp"

#include "../value_seeds.hpp"
#include "covey/base/utf8.hpp"

namespace covey::fuzz {
namespace {

void run_json(std::string_view input) {
    if (const auto value = from_json(input, RawBytes::restored)) {
        const auto text = to_json(unrefused([&] { return ValueView::from_bytes(value->bytes()); }));
        require(unrefused([&] { return from_json(text, RawBytes::restored); }) == value,
                "a value comes back from its JSON");
    } else {
        const auto text = to_json(ValueView::from_bytes(input));
        require(is_utf8(text) && printable(text) == text, "JSON is one line of plain UTF-8");
    }
}

Seeds json_seeds() {
    auto seeds = value_seeds();
    seeds.insert(seeds.end(), {R"({"a": [1, -2.5e-3, true, false, null], "b": {"c": []}})",
                               R"("\"\\\/\b\f\n\r\t\u00e9\ud83d\ude00 é")",
                               " [NaN, -Infinity, -0.0, 9223372036854775807]\r\n"});
    return seeds;
}

const bool json_added = add_target({"json", run_json, json_seeds});

}  // namespace
}  // namespace covey::fuzz
