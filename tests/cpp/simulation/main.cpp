// simulate FIRST COUNT: runs that many seeds, and stops at the first that fails.
// simulate SEED: replays one, and tells its story.
#include <sys/time.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "trial.hpp"

namespace {

constexpr int max_seed_cpu_seconds = 20;

std::string how_to_replay;

// A crash or an endless loop names its seed too.
void on_fatal_signal(int number) {
    [[maybe_unused]] const auto written =
        ::write(STDERR_FILENO, how_to_replay.data(), how_to_replay.size());
    std::signal(number, SIG_DFL);
    std::raise(number);
}

void print_story(covey::LogLevel /*level*/, std::string_view line) {
    std::printf("%.*s\n", static_cast<int>(line.size()), line.data());
}

}  // namespace

int main(int count, char** words) {
    const auto first = covey::parse_number<unsigned>(count > 1 ? words[1] : "");
    const auto seeds = covey::parse_number<unsigned>(count > 2 ? words[2] : "1");
    if (!first || !seeds) {
        std::fputs("usage: simulate FIRST [COUNT]\n", stderr);
        return 2;
    }
    if (count == 2) {
        std::setvbuf(stdout, nullptr, _IOLBF, 0);
        covey::log_sink() = {covey::LogLevel::debug, print_story};
    }
    for (const int number : {SIGABRT, SIGSEGV, SIGPROF}) std::signal(number, on_fatal_signal);
    for (unsigned seed = *first; seed - *first < *seeds; ++seed) {
        how_to_replay =
            covey::concat("Seed ", seed, " fails. Replay it with: ", words[0], ' ', seed, '\n');
        const itimerval limit{{}, {max_seed_cpu_seconds, 0}};
        ::setitimer(ITIMER_PROF, &limit, nullptr);
        try {
            covey::simulation::run_seed(seed);
        } catch (const std::exception& problem) {
            std::fprintf(stderr, "%s\n%s", problem.what(), how_to_replay.c_str());
            return 1;
        }
    }
    std::printf("Seeds %u to %u found nothing.\n", *first, *first + *seeds - 1);
    return 0;
}
