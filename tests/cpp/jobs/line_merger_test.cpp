#include "covey/jobs/line_merger.hpp"

#include <gtest/gtest.h>

#include <random>
#include <span>

#include "covey/base/text.hpp"

namespace covey::jobs {
namespace {

struct Merged {
    explicit Merged(LineMerger::Options options = {})
        : merger(options, [this](Stream, std::string_view bytes) { text += bytes; }) {}

    void add(Rank rank, std::string_view bytes, double now = 0) {
        merger.add({1, rank, Stream::out, bytes}, now);
    }

    std::string text;
    LineMerger merger;
};

TEST(LineMerger, HoldsAPartialLineWhileWholeOnesPass) {
    Merged out;
    out.add(0, "one\ntw");
    out.add(1, "other\n");
    out.add(0, "o\n");
    EXPECT_EQ(out.text, "one\nother\ntwo\n");
}

TEST(LineMerger, ShowsAPromptSoonAndLetsItFinish) {
    Merged out;
    out.add(0, "Name? ");
    EXPECT_EQ(out.merger.deadline(), partial_line_wait_seconds);
    out.merger.advance(partial_line_wait_seconds);
    out.add(1, "news\n", 0.1);
    EXPECT_EQ(out.text, "Name? ");
    out.add(0, "Ada\n", 0.2);
    EXPECT_EQ(out.text, "Name? Ada\nnews\n");
}

TEST(LineMerger, TakesTheFloorFromALineThatNeverEnds) {
    Merged out({.end_lines = true});
    out.add(0, "\r10%");
    out.merger.advance(1);
    out.add(1, "news\n", 1);
    out.add(0, "\r20%", 1.5);
    out.merger.advance(1 + floor_wait_seconds);
    EXPECT_EQ(out.text, "\r10%\r20%\nnews\n");
}

TEST(LineMerger, TagsLinesThatArriveInPieces) {
    Merged out({.tag = 1});
    out.add(3, "a");
    out.merger.advance(1);
    out.add(3, "b\nc\n", 1);
    out.merger.add({2, 0, Stream::out, "spawned\n"}, 1);
    EXPECT_EQ(out.text, "[3] ab\n[3] c\n[2.0] spawned\n");
}

TEST(LineMerger, KeepsLinesWholeHoweverTheyAreCut) {
    constexpr std::size_t lines_each = 20;
    for (unsigned seed = 0; seed < 50; ++seed) {
        std::mt19937 random(seed);
        const std::size_t length = 1 + (random() % 3000);
        std::array<std::string, 4> unsent;
        for (char letter = 'a'; auto& text : unsent) {
            for (std::size_t line = 0; line < lines_each; ++line)
                text += std::string(length, letter) + '\n';
            ++letter;
        }
        Merged out;
        for (double now = 0; unsent != decltype(unsent){}; now += 0.004) {
            const Rank rank = random() % unsent.size();
            const auto piece = unsent.at(rank).substr(0, 1 + (random() % (2 * length)));
            unsent.at(rank).erase(0, piece.size());
            out.add(rank, piece, now);
            out.merger.advance(now);
        }
        out.merger.flush();
        const auto lines = split(out.text, '\n');
        ASSERT_EQ(lines.size(), (4 * lines_each) + 1) << "seed " << seed;
        for (const auto line : std::span(lines).first(4 * lines_each)) {
            ASSERT_EQ(line, std::string(length, line.front())) << "seed " << seed;
        }
    }
}

}  // namespace
}  // namespace covey::jobs
