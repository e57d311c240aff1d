#pragma once

#include <vector>

#include "problem/elimination_counts.h"
#include "problem/problem.h"
#include "search/deadline.h"
#include "search/presolve/domains.h"
#include "search/presolve/substitution.h"

namespace shardwright {

struct PresolveCounts {
  EliminationCounts eliminations;
  std::int64_t strategies_dominated = 0;
};

struct PresolveResult {
  bool allows_nothing = false;  // If so, the problem has no plan.
  PresolveCounts counts;
};

// Shrinks a problem without changing its optimum. The nodes from `interior_count` on are a region's
// boundary, on which other regions depend: they keep all their strategies and their place at the
// end. Each substitution that is made is appended to `history`, for postsolve. It stops early at
// the deadline.
PresolveResult presolve(Problem& problem, NodeId interior_count, std::vector<Substitution>& history,
                        bool drop_dominated = true, const Deadline& deadline = {});

// The problem restricted to the strategies in `domains`. Every node keeps its number.
Problem restrict_to(const Problem& problem, const Domains& domains);

// Gives the problem the form that the search expects: no loops and no parallel edges.
void normalise_edges(Problem& problem);

}  // namespace shardwright
