#pragma once

#include <span>
#include <vector>

#include "cost/switches.h"
#include "model/graph/graph.h"
#include "problem/problem.h"

namespace shardwright {

// What decides which other nodes a node is tied to.
struct TieSubject {
  OperatorId owner = kNoOperator;  // The node's operator, or the one whose operand it holds.
  std::uint32_t operand = 0;       // That operand's number plus one; 0 for the operator itself.
  std::uint32_t strategies = 0;    // Equal for nodes that have the same strategies before `pins`.
  std::uint32_t pins = 0;          // Nodes that differ in this are never tied.
};

// The nodes that must take one strategy together.
class Ties {
 public:
  Ties() = default;
  // Nodes are alike if they have the same operator type, operand and strategies. Of those that are
  // alike, the n-th in each layer is tied to the n-th in the other layers of its list.
  Ties(const Graph& graph, std::span<const TieSubject> nodes, const StrategySwitches& options);

  // Each node's group, numbered in order of appearance. The list is empty if nothing is tied.
  const std::vector<NodeId>& groups() const { return groups_; }
  // How many nodes are tied to an earlier one.
  std::int64_t follower_count() const { return follower_count_; }
  // The first node whose strategy differs from that of its group's first.
  std::optional<NodeId> first_breach(std::span<const Strategy> strategies) const;

 private:
  std::vector<NodeId> groups_;
  std::int64_t follower_count_ = 0;
};

}  // namespace shardwright
