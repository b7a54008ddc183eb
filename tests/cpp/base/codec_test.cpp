#include "covey/base/codec.hpp"

#include <gtest/gtest.h>

#include "covey/base/error.hpp"

namespace covey {
namespace {

struct Older {
    std::int32_t number = 0;
    std::string text;
    COVEY_FIELDS(number, text)
};

struct Newer {
    std::int32_t number = 0;
    std::string text;
    std::vector<std::pair<double, bool>> list;
    std::optional<Older> nested;
    std::variant<Nothing, Older> choice;
    std::uint8_t small = 7;
    COVEY_FIELDS(number, text, list, nested, choice, small)
};

const Newer sample{-5, std::string("a\0b", 3), {{0.5, true}}, Older{1, "x"}, Older{2, "y"}, 255};

TEST(Codec, GivesBackEveryKindOfField) {
    const auto copy = decode<Newer>(encode(sample));
    EXPECT_EQ(copy.number, -5);
    EXPECT_EQ(copy.text, sample.text);
    EXPECT_EQ(copy.list, sample.list);
    EXPECT_EQ(copy.nested.value_or(Older{}).text, "x");
    EXPECT_EQ(std::get<Older>(copy.choice).number, 2);
    EXPECT_EQ(copy.small, 255);
}

TEST(Codec, SkipsUnknownFieldsAndKeepsDefaultsForAbsentOnes) {
    EXPECT_EQ(decode<Older>(encode(sample)).text, sample.text);
    EXPECT_EQ(decode<Newer>(encode(Older{3, "z"})).small, 7);
}

TEST(Codec, RefusesALengthPastTheEnd) {
    const auto bytes = encode(Older{1, "hello"});
    EXPECT_THROW(decode<Older>(bytes.substr(0, bytes.size() - 1)), Error);
}

TEST(Codec, RefusesANumberTooLargeForItsField) {
    using Wide = std::vector<std::uint64_t>;
    EXPECT_THROW(decode<std::vector<std::uint8_t>>(encode(Wide{256})), Error);
}

}  // namespace
}  // namespace covey
