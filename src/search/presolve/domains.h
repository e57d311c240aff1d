#pragma once

#include <vector>

#include "problem/problem.h"

namespace shardwright {

// The strategies that each node still has, in rising order.
using Domains = std::vector<std::vector<Strategy>>;

Domains all_strategies(const Problem& problem);

// Arc consistency: leaves out strategies that are forbidden, or have no allowed partner on some
// edge. If a node is left with none, the problem has no plan.
Domains supported_strategies(const Problem& problem);

// Removes, from the first `node_count` nodes, each strategy that another one of its node beats or
// equals in cost and in every memory term, whatever the neighbours choose.
void remove_dominated_strategies(const Problem& problem, NodeId node_count, Domains& domains);

}  // namespace shardwright
