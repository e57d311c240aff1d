#pragma once

#include "problem/problem.h"
#include "search/presolve/substitution.h"

namespace shardwright {

struct Contraction {
  Substitution substitution;
  std::vector<NodeId> followers;  // The contracted nodes that had several strategies.
};

// Contracts nodes among the first `interior_count` into their neighbours. A node can follow a
// neighbour (its leader) if each of the leader's strategies allows only one of its own, or if it is
// a leaf without memory, whose best reply is known. All nodes with a single strategy are merged
// into one. The nodes from `interior_count` on stay, and stay last.
Contraction contract_followers(const Problem& problem, NodeId interior_count);

}  // namespace shardwright
