// The CPUs of one node that a job may still take. A CPU is a core or a hardware thread, and is
// known by its logical index. Spans are of positions in Hardware::cpus.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "covey/mapping/hardware.hpp"

namespace covey::mapping {

class CpuPool {
public:
    // `held_threads` counts other jobs' ranks on each thread, or is empty. They keep whole cores.
    CpuPool(const Hardware& hardware, Level cpu_level,
            const std::vector<std::uint32_t>& held_threads);

    [[nodiscard]] const Hardware& hardware() const { return *hardware_; }
    [[nodiscard]] Span whole() const;
    [[nodiscard]] Span threads_of(std::uint32_t cpu) const { return cpus_[cpu]; }
    // The range of logical indices within some threads.
    [[nodiscard]] Span cpus_in(Span threads) const;

    [[nodiscard]] bool is_free(std::uint32_t cpu) const { return states_[cpu] == free; }
    [[nodiscard]] bool is_held(std::uint32_t cpu) const { return states_[cpu] == held; }
    [[nodiscard]] std::uint32_t free_in(Span threads) const;
    // Free CPUs, and those that this job has taken.
    [[nodiscard]] std::uint32_t offered_in(Span threads) const;
    [[nodiscard]] bool has_free(Span threads, std::uint32_t count) const;

    void take(std::uint32_t cpu) { states_[cpu] = taken; }
    // Takes the first free CPU, of which there must be one.
    std::uint32_t take_first(Span threads);
    // Frees what this job has taken, so that it can be overloaded.
    void refill(Span threads);

    void append_os_indices(std::vector<std::uint32_t>& out, std::uint32_t cpu) const;

private:
    // Letters, so that a search is one memchr.
    static constexpr char free = 'f';
    static constexpr char taken = 't';
    static constexpr char held = 'h';

    [[nodiscard]] std::string_view states_in(Span threads) const;

    const Hardware* hardware_;
    Objects cpus_;
    std::string states_;
};

}  // namespace covey::mapping
