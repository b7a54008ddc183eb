// Mutations for input that nests. A blind one that changes a size breaks every length around it,
// and the input is refused before it reaches anything of interest.
#include <cstring>
#include <random>

#include "fuzz.hpp"

namespace covey::fuzz {
namespace {

constexpr std::size_t length_bytes = sizeof(std::uint32_t);

struct Block {
    std::size_t at = 0;
    std::size_t size = 0;  // with its length
};

// Wherever four bytes could be a length. A wrong guess only wastes a try.
std::vector<Block> blocks_in(std::string_view input) {
    std::vector<Block> blocks;
    for (std::size_t at = 0; at + length_bytes <= input.size(); ++at) {
        std::uint32_t length = 0;
        std::memcpy(&length, input.data() + at, length_bytes);
        if (length > input.size() - at - length_bytes) continue;
        blocks.push_back({at, length_bytes + length});
        at += length_bytes - 1;
    }
    return blocks;
}

std::string replaced(std::string input, Block place, std::string_view bytes) {
    for (const auto [at, size] : blocks_in(input)) {
        if (at + length_bytes > place.at ||
            at + size < place.at + std::max<std::size_t>(place.size, 1))
            continue;
        const auto length =
            static_cast<std::uint32_t>(size - length_bytes - place.size + bytes.size());
        std::memcpy(&input[at], &length, length_bytes);
    }
    return input.replace(place.at, place.size, bytes);
}

}  // namespace

std::string mutate_blocks(const std::string& input, std::string_view other, unsigned seed) {
    std::minstd_rand random(seed);
    const auto own = blocks_in(input);
    const auto lent = blocks_in(other);
    if (own.empty() || lent.empty()) return std::string(other);
    const Block block = own[random() % own.size()];
    const Block loan = lent[random() % lent.size()];
    const auto borrowed = other.substr(loan.at, loan.size);
    switch (random() % 6) {
        case 0: return replaced(input, block, "");
        case 1: return replaced(input, {block.at, 0}, input.substr(block.at, block.size));
        case 2: return replaced(input, block, borrowed);
        case 3: return replaced(input, {block.at, 0}, borrowed);
        case 4: return input + std::string(other);
        default: break;
    }
    // One byte becomes a number at the edge of some type.
    constexpr std::string_view largest = "\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01";
    const std::size_t at = random() % input.size();
    const std::size_t size = 2 + (random() % (largest.size() - 1));
    auto number = std::string(largest.substr(largest.size() - size));
    if (size == 5) number.back() = '\x0f';
    return replaced(input, {at, 1}, number);
}

}  // namespace covey::fuzz
