#pragma once

#include <vector>

#include "search/factors.h"
#include "search/random.h"

namespace shardwright {

struct EliminationOrder {
  std::vector<NodeId> nodes;
  // Each node's number of strategies, or 1 if it is held. Nodes with one are not in the order.
  std::vector<Strategy> sizes;
};

// Orders the first `eliminated_count` nodes, smallest resulting table first. Where every table
// would have more than `table_limit` entries, the centre of a large star, eliminated or not, is
// held to its first strategy, and so on until the graph falls apart.
EliminationOrder choose_order(const Factors& factors, std::vector<Strategy> sizes,
                              NodeId eliminated_count, std::size_t table_limit, Random random);

}  // namespace shardwright
