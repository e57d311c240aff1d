#pragma once

#include <span>
#include <vector>

#include "cost/switches.h"
#include "model/graph/graph.h"
#include "problem/problem.h"

namespace shardwright {

// A cost model's node, as far as tying goes.
struct TieSubject {
  OperatorId owner = kNoOperator;  // The operator that it is, or whose operand it holds.
  std::uint32_t operand = 0;       // That operand's number plus one; 0 for the operator itself.
  std::uint32_t strategies = 0;    // Equal for nodes whose lists of strategies are the same.
};

// The nodes that must take one strategy together.
class Ties {
 public:
  Ties() = default;
  // In each layer of a list, the n-th node of a sort is tied to the n-th of the other layers.
  Ties(const Graph& graph, std::span<const TieSubject> nodes, const StrategySwitches& options);

  // For each node, numbered in order of appearance. Empty if nothing is tied.
  const std::vector<NodeId>& groups() const { return groups_; }
  // Of the nodes that follow an earlier one.
  std::int64_t follower_count() const { return follower_count_; }
  // The first node whose strategy differs from that of its group's first.
  std::optional<NodeId> first_breach(std::span<const Strategy> strategies) const;

 private:
  std::vector<NodeId> groups_;
  std::int64_t follower_count_ = 0;
};

}  // namespace shardwright
