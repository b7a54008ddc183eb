// One encoded value of every type.
#pragma once

#include <cmath>

#include "covey/base/value.hpp"
#include "fuzz.hpp"

namespace covey::fuzz {

inline Seeds value_seeds() {
    Seeds seeds;
    for (const Value& scalar : {Value(), Value(true), Value(-300), Value(0.1), Value(std::nan("")),
                                Value("é\n\""), Value(ProcessName{3, 1})}) {
        seeds.emplace_back(scalar.bytes());
    }
    ValueWriter(seeds.emplace_back()).binary("\xff");
    ValueWriter(seeds.emplace_back()).array({"<i2", {2, 1}, "abcd"});

    std::string nested;
    ValueWriter out(nested);
    const auto dict = out.begin(ValueType::dict);
    out.text("a");
    out.integer(1);
    out.text("b");
    const auto list = out.begin(ValueType::list);
    for (const auto& seed : seeds) out.copy(ValueView::trusted(seed));
    out.end(list);
    out.end(dict);
    seeds.push_back(nested);
    return seeds;
}

}  // namespace covey::fuzz
