#pragma once

#include "problem/problem.h"
#include "search/substitution.h"

namespace shardwright {

// Among the first `interior_count` nodes, makes each follow a neighbour whose strategy leaves it
// only one of its own, and joins all that have no choice into one node. The other nodes stay last.
Substitution contract_followers(const Problem& problem, NodeId interior_count);

}  // namespace shardwright
