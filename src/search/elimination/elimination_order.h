#pragma once

#include <span>
#include <vector>

#include "problem/problem.h"
#include "search/random.h"

namespace shardwright {

// The scopes of a list of tables. A table's scope is the set of nodes that it depends on.
struct Scopes {
  std::vector<NodeId> nodes;
  std::vector<std::uint32_t> ends;  // Where each scope ends in `nodes`.

  void end_scope() { ends.push_back(static_cast<std::uint32_t>(nodes.size())); }
};

struct EliminationOrder {
  std::vector<NodeId> nodes;
  // Each node's number of strategies, or 1 if it is fixed. Nodes of size 1 are not in the order.
  std::vector<Strategy> sizes;
  std::size_t entries_made = 0;  // The total size of the tables that the eliminations make.
};

// Orders the first `eliminated_count` nodes greedily, smallest resulting table first. Whenever
// every next table would have more than `table_limit` entries, a node with many neighbours is fixed
// to its first strategy (cutset conditioning). That may be any node, eliminated or not.
EliminationOrder choose_order(const Scopes& scopes, std::vector<Strategy> sizes,
                              NodeId eliminated_count, std::size_t table_limit, Random random);

}  // namespace shardwright
