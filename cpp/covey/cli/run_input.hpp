// Reads covey's own stdin for a foreground job, when the rank cannot simply inherit it.
#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "covey/net/loop.hpp"

namespace covey::cli {

class InputReader {
public:
    // `piece` runs on the loop, with nothing at the end of the input.
    InputReader(net::Loop& loop, std::function<void(std::string_view)> piece);
    ~InputReader();

    // Reads one piece, on a thread. From a terminal, only while covey is in the foreground.
    // Throws if there can be no thread.
    void read();

private:
    struct Shared;
    std::shared_ptr<Shared> shared_;
};

}  // namespace covey::cli
