// A session's nodes, and what its running jobs hold of them.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "covey/mapping/hardware.hpp"
#include "covey/mapping/hosts.hpp"
#include "covey/mapping/placement.hpp"
#include "covey/mapping/request.hpp"

namespace covey::mapping {

struct Node {
    std::string name;
    std::uint32_t slots = 0;
    std::uint32_t max_slots = 0;  // 0: no limit
    std::uint32_t slots_in_use = 0;
    bool lost = false;
    bool local = false;
};

struct Inventory;

class Cluster {
public:
    // One Hardware for each host, or one for all. A host's position is its NodeId.
    Cluster(std::vector<Host> hosts, std::vector<Hardware> hardware);
    Cluster(Cluster&& other) noexcept;
    Cluster& operator=(Cluster&& other) noexcept;
    ~Cluster();

    [[nodiscard]] const std::vector<Node>& nodes() const;
    [[nodiscard]] const Hardware& hardware(NodeId node) const;

    // Where the job would run if nothing else did. Throws Error(mapping or invalid_argument) if it
    // could never fit on the nodes that are not lost.
    [[nodiscard]] Placement plan(const Request& request) const;
    void check(const Request& request) const;

    // Places a job that passed check() and records its usage. Nothing if it must wait.
    std::optional<Placement> take(const Request& request);
    // As take(), but at once: beyond the slots and unbound if need be. Throws if max_slots or a
    // lack of GPUs forbids it.
    Placement force(const Request& request);
    void release(const Request& request, const Placement& placement);

    // Whether the node runs more ranks than it has cores.
    [[nodiscard]] bool oversubscribed(NodeId node) const;
    void lose(NodeId node);

private:
    std::unique_ptr<Inventory> inventory_;
};

}  // namespace covey::mapping
