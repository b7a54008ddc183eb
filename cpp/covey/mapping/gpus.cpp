#include "covey/mapping/gpus.hpp"

#include <algorithm>

#include "covey/base/text.hpp"

namespace covey::mapping {

std::vector<std::string> gpus_listed_in(std::string_view visible_devices) {
    std::vector<std::string> gpus;
    for (const auto piece : split(visible_devices, ',')) {
        const auto entry = trim(piece);
        const bool is_uuid = entry.starts_with("GPU-") || entry.starts_with("MIG-");
        if (!is_uuid && !parse_number<std::uint32_t>(entry)) break;
        if (std::ranges::find(gpus, entry) == gpus.end()) gpus.emplace_back(entry);
    }
    return gpus;
}

std::vector<std::string> gpus_among_devices(const std::vector<std::string>& names) {
    constexpr std::string_view prefix = "nvidia";
    std::vector<std::string> gpus;
    for (const std::string_view name : names) {
        if (name.starts_with(prefix) && parse_number<std::uint32_t>(name.substr(prefix.size()))) {
            gpus.push_back(std::to_string(gpus.size()));
        }
    }
    return gpus;
}

}  // namespace covey::mapping
