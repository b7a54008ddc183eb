// What the mapper knows of a session's nodes. Only Cluster changes it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "covey/mapping/cluster.hpp"

namespace covey::mapping {

// What running jobs hold of one node, beside Node::slots_in_use.
struct Holdings {
    std::uint32_t ranks = 0;
    std::vector<std::uint32_t> threads;  // ranks bound to each position; empty until one is
    std::vector<std::string> gpus;
};

struct Inventory {
    static constexpr std::uint32_t no_position = max_cpus;

    Inventory(std::vector<Host> listed, std::vector<Hardware> described);

    [[nodiscard]] const Hardware& hardware_of(NodeId node) const { return kinds[kind_of(node)]; }
    // Where an OS index stands in Hardware::cpus, or no_position.
    [[nodiscard]] std::uint32_t position_of(NodeId node, std::uint32_t cpu) const;

    std::vector<Host> hosts;
    std::vector<Hardware> kinds;  // one for each node, or one for all
    HostIndex index;
    std::vector<Node> nodes;
    std::vector<Holdings> holdings;

private:
    [[nodiscard]] std::size_t kind_of(NodeId node) const { return kinds.size() == 1 ? 0 : node; }

    std::vector<std::vector<std::uint32_t>> positions_;  // by kind and OS index
};

}  // namespace covey::mapping
