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
using TimePoint = std::uint32_t;  // A moment in the order of execution, at which memory counts.
using Bytes = std::int64_t;
using Cost = std::int64_t;  // Never negative.
using WideCost = __int128;  // For sums and differences of costs.

inline constexpr Cost kForbidden = std::numeric_limits<Cost>::max();
inline constexpr Cost kLargestCost = kForbidden / 2;
inline constexpr Bytes kNoMemoryLimit = std::numeric_limits<Bytes>::max();
// Code that builds a problem must keep the sum of its terms' largest entries below this, so that
// sums of memory cannot overflow.
inline constexpr Bytes kLargestMemory = kNoMemoryLimit / 4;

// Saturating addition. Two allowed costs never add up to kForbidden: their sum is capped at
// kLargestCost, which can only lower a bound.
constexpr Cost add_costs(Cost a, Cost b) {
  return a == kForbidden || b == kForbidden ? kForbidden : std::min(a + b, kLargestCost);
}

struct Edge {
  NodeId first = 0;
  NodeId second = 0;
  TableId costs = 0;  // A table with one row for each strategy of `first`.
};

// Memory that is live during the time points [begin, end). The table `bytes` has one entry for each
// entry of its owner's cost table.
struct MemoryTerm {
  std::uint32_t owner = 0;  // A node in Problem::node_memory, an edge in Problem::edge_memory.
  TimePoint begin = 0;
  TimePoint end = 0;
  TableId bytes = 0;
};

// The optimisation problem: choose one strategy per node, so that the sum of node and edge costs is
// least and the memory terms that are live at any time point sum to at most the limit.
struct Problem {
  TablePool tables;
  std::vector<TableId> node_costs;
  std::vector<Edge> edges;
  std::vector<MemoryTerm> node_memory;
  std::vector<MemoryTerm> edge_memory;
  // The number of time points.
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

  // The members that pack() sends to other ranks.
  static auto fields(auto& self) {
    return std::tie(self.tables, self.node_costs, self.edges, self.node_memory, self.edge_memory,
                    self.step_count, self.memory_limit);
  }
};

}  // namespace shardwright
