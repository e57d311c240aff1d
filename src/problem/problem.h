#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <span>
#include <tuple>
#include <vector>

#include "problem/table_pool.h"

namespace shardwright {

using NodeId = std::uint32_t;
using EdgeId = std::uint32_t;
using Strategy = std::uint32_t;   // An index into one node's strategies.
using TimePoint = std::uint32_t;  // A moment at which memory is counted.
using Bytes = std::int64_t;
using Cost = std::int64_t;  // Never negative.
using WideCost = __int128;  // For sums and differences of costs.

inline constexpr Cost kForbidden = std::numeric_limits<Cost>::max();
inline constexpr Cost kLargestCost = kForbidden / 2;
inline constexpr Bytes kNoMemoryLimit = std::numeric_limits<Bytes>::max();
// Whoever makes a problem keeps the sum of its largest memory terms below this.
inline constexpr Bytes kLargestMemory = kNoMemoryLimit / 4;

// A finite sum stays finite. It stops at kLargestCost, which can only lower a bound.
constexpr Cost add_costs(Cost a, Cost b) {
  return a == kForbidden || b == kForbidden ? kForbidden : std::min(a + b, kLargestCost);
}

struct Edge {
  NodeId first = 0;
  NodeId second = 0;
  TableId costs = 0;  // One row for each strategy of `first`.
};

// Memory held during the steps [begin, end). `bytes` has the shape of its owner's costs.
struct MemoryTerm {
  std::uint32_t owner = 0;  // A node or an edge.
  TimePoint begin = 0;
  TimePoint end = 0;
  TableId bytes = 0;
};

// Choose one strategy per node, so that the sum of node and edge costs is least and the memory
// terms alive at any step sum to at most the limit.
struct Problem {
  TablePool tables;
  std::vector<TableId> node_costs;
  std::vector<Edge> edges;
  std::vector<MemoryTerm> node_memory;
  std::vector<MemoryTerm> edge_memory;
  TimePoint step_count = 0;
  Bytes memory_limit = kNoMemoryLimit;

  NodeId node_count() const { return static_cast<NodeId>(node_costs.size()); }
  Table costs_of(NodeId node) const { return tables[node_costs[node]]; }
  Strategy strategy_count(NodeId node) const {
    return static_cast<Strategy>(costs_of(node).size());
  }
  // Where the chosen pair of strategies lies in the edge's tables.
  std::size_t entry_of(const Edge& edge, std::span<const Strategy> chosen) const {
    return std::size_t{chosen[edge.first]} * strategy_count(edge.second) + chosen[edge.second];
  }

  static auto fields(auto& self) {
    return std::tie(self.tables, self.node_costs, self.edges, self.node_memory, self.edge_memory,
                    self.step_count, self.memory_limit);
  }
};

}  // namespace shardwright
