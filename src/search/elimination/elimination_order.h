#pragma once

#include <span>
#include <vector>

#include "problem/problem.h"
#include "search/random.h"

namespace shardwright {

// The nodes of each of some tables.
struct Scopes {
  std::vector<NodeId> nodes;
  std::vector<std::uint32_t> ends;  // In `nodes`.

  void end_scope() { ends.push_back(static_cast<std::uint32_t>(nodes.size())); }
};

struct EliminationOrder {
  std::vector<NodeId> nodes;
  // Each node's number of strategies, or 1 if it is held. Nodes with one are not in the order.
  std::vector<Strategy> sizes;
  std::size_t entries_made = 0;  // In all the tables that the eliminations leave.
};

// Orders the first `eliminated_count` nodes, smallest resulting table first. Where every table
// would have more than `table_limit` entries, the centre of a large star, eliminated or not, is
// held to its first strategy, and so on until the graph falls apart.
EliminationOrder choose_order(const Scopes& scopes, std::vector<Strategy> sizes,
                              NodeId eliminated_count, std::size_t table_limit, Random random);

}  // namespace shardwright
