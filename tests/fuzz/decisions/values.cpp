// Encoded values: what passes the check can be taken apart, put together again, and compared.
#include "../value_seeds.hpp"
#include "covey/registry/arithmetic.hpp"

namespace covey::fuzz {
namespace {

void rewrite(ValueView value, ValueWriter& out) {
    switch (value.type()) {
        case ValueType::absent: return;
        case ValueType::none: return out.none();
        case ValueType::boolean: return out.boolean(value.boolean());
        case ValueType::integer: return out.integer(value.integer());
        case ValueType::real: return out.real(value.real());
        case ValueType::text: return out.text(value.text());
        case ValueType::binary: return out.binary(value.text());
        case ValueType::process_name: return out.process_name(value.process_name());
        case ValueType::array: return out.array(value.array());
        case ValueType::list:
        case ValueType::dict: break;
    }
    const auto begun = out.begin(value.type());
    for (const auto item : value.items()) rewrite(item, out);
    out.end(begun);
}

std::string rewritten(ValueView value) {
    std::string bytes;
    ValueWriter out(bytes);
    rewrite(value, out);
    return bytes;
}

void run_values(std::string_view input) {
    const auto value = ValueView::from_bytes(input);
    unrefused([&] {
        // The input may spell a number at needless length, so it is the copy that must be stable.
        const auto bytes = rewritten(value);
        const auto copy = ValueView::from_bytes(bytes);
        require(rewritten(copy) == bytes, "a value comes back as it was written");
        require(copy.depth() == value.depth(), "a copy is as deep");
        require((copy == value) == (value == copy), "equality works both ways");
    });
    if (value.type() != ValueType::list) return;
    const auto items = value.items();
    if (items.size() < 2) return;
    require((items[0] == items[1]) == (items[1] == items[0]), "equality works both ways");
    const auto operation = static_cast<registry::Operator>(items.size() % 4);
    require(registry::is_number(registry::calculate(items[0], {"key", operation, items[1]}).view()),
            "arithmetic gives a number");
}

const bool values_added = add_target({"values", run_values, value_seeds, true});

}  // namespace
}  // namespace covey::fuzz
