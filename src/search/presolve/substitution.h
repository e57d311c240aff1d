#pragma once

#include <span>
#include <vector>

#include "problem/problem.h"

namespace shardwright {

// Says how the nodes of a problem follow those of a smaller one. Every step of presolve is a
// substitution: dropping strategies, and contracting one node into another.
struct Substitution {
  TablePool maps;
  NodeId leader_count = 0;
  // For each old node: the new node that it follows, and a table in `maps` that gives its strategy
  // for each strategy of that new node.
  std::vector<NodeId> leader;
  std::vector<TableId> map;

  // The old nodes' strategies, given the new ones'.
  std::vector<Strategy> expand(std::span<const Strategy> strategies) const;
};

struct Substituted {
  Problem problem;
  std::int64_t edges_merged = 0;  // How many edges were added to a parallel edge.
};

// The problem over the new nodes, in which every assignment has the cost and memory of its
// expansion. Parallel edges are merged, and tables that are a row plus a column are folded into the
// nodes.
Substituted substitute(const Problem& problem, const Substitution& substitution);

}  // namespace shardwright
