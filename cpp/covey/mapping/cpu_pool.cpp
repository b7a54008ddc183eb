#include "covey/mapping/cpu_pool.hpp"

#include <algorithm>

namespace covey::mapping {

CpuPool::CpuPool(const Hardware& hardware, Level cpu_level,
                 const std::vector<std::uint32_t>& held_threads)
    : hardware_(&hardware), cpus_(hardware, cpu_level), states_(cpus_.size(), free) {
    if (held_threads.empty()) return;
    for (const auto core : hardware.cores) {
        if (std::any_of(held_threads.begin() + core.begin, held_threads.begin() + core.end,
                        [](auto ranks) { return ranks > 0; })) {
            const auto cpus = cpus_in(core);
            std::fill(states_.begin() + cpus.begin, states_.begin() + cpus.end, held);
        }
    }
}

Span CpuPool::whole() const { return {0, static_cast<std::uint32_t>(hardware_->cpus.size())}; }

Span CpuPool::cpus_in(Span threads) const {
    return {cpus_.index_at(threads.begin), cpus_.index_at(threads.end)};
}

std::string_view CpuPool::states_in(Span threads) const {
    const auto cpus = cpus_in(threads);
    return std::string_view(states_).substr(cpus.begin, cpus.size());
}

std::uint32_t CpuPool::free_in(Span threads) const {
    return static_cast<std::uint32_t>(std::ranges::count(states_in(threads), free));
}

std::uint32_t CpuPool::offered_in(Span threads) const {
    const auto states = states_in(threads);
    return static_cast<std::uint32_t>(std::ssize(states) - std::ranges::count(states, held));
}

bool CpuPool::has_free(Span threads, std::uint32_t count) const {
    for (auto states = states_in(threads); count > 0; --count) {
        const auto found = states.find(free);
        if (found == std::string_view::npos) return false;
        states.remove_prefix(found + 1);
    }
    return true;
}

std::uint32_t CpuPool::take_first(Span threads) {
    const auto cpu = static_cast<std::uint32_t>(states_.find(free, cpus_.index_at(threads.begin)));
    states_.at(cpu) = taken;
    return cpu;
}

void CpuPool::refill(Span threads) {
    const auto cpus = cpus_in(threads);
    std::replace(states_.begin() + cpus.begin, states_.begin() + cpus.end, taken, free);
}

void CpuPool::append_os_indices(std::vector<std::uint32_t>& out, std::uint32_t cpu) const {
    const auto threads = cpus_[cpu];
    const auto first = hardware_->cpus.begin();
    out.insert(out.end(), first + threads.begin, first + threads.end);
}

}  // namespace covey::mapping
