#pragma once

#include "problem/problem.h"
#include "search/presolve/substitution.h"

namespace shardwright {

struct Contraction {
  Substitution substitution;
  std::vector<NodeId> followers;  // Those that had a choice.
};

// Among the first `interior_count` nodes, makes each follow a neighbour whose strategy leaves it
// only one of its own, or settles which is best. All that have no choice are joined into one node.
// The other nodes stay last.
Contraction contract_followers(const Problem& problem, NodeId interior_count);

}  // namespace shardwright
