#include "covey/base/json.hpp"

#include <gtest/gtest.h>

namespace covey {
namespace {

std::string json_of_array(std::vector<std::uint64_t> shape, std::string_view data) {
    std::string bytes;
    ValueWriter(bytes).array({"|u1", std::move(shape), data});
    return to_json(ValueView::from_bytes(bytes));
}

TEST(Json, NestsOnlyAnArrayThatFillsItsShape) {
    EXPECT_EQ(json_of_array({2, 1}, "ab"), "[[97], [98]]");
    EXPECT_EQ(json_of_array({}, "a"), "97");
    constexpr std::uint64_t wraps_to_one = 0x5555555555555555;  // times 3, twice
    EXPECT_EQ(json_of_array({wraps_to_one, 3, wraps_to_one, 3}, "a").front(), '{');
    EXPECT_EQ(json_of_array(std::vector<std::uint64_t>(100'000, 1), "a").front(), '{');
}

TEST(Json, EscapesWhatWouldSplitOrReorderALine) {
    EXPECT_EQ(to_json(Value("\xe2\x80\xa8 \xe2\x82\xac").view()), "\"\\u2028 \xe2\x82\xac\"");
}

}  // namespace
}  // namespace covey
