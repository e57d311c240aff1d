#pragma once

#include <utility>

#include "problem/elimination_counts.h"
#include "search/bound/lagrangian_dual.h"
#include "search/elimination/pruning.h"
#include "search/primal/incumbent.h"

namespace shardwright {

// Looks for plans where a guide points. Its choice wanders through and around the memory limit, in
// short walks that start afresh, and whatever it comes across is offered to the best plan.
// Collective over the ranks that share the regions.
class PrimalHeuristic {
 public:
  PrimalHeuristic(LagrangianDual& dual, Strategy widest_shortlist);

  // A new scout starts where its guide stands, or is loaded.
  void start();
  void persist(const ArchiveGroup& group);

  // Makes memory dearer. If nothing fits, that tends to drive the bound past every cost.
  void seek_first_plan(Incumbent& best, Random& random);
  void take_step(Incumbent& best, Neighbourhood neighbourhood, Random& random);
  void abandon_walk() { walk_.steps_taken = walk_.length; }
  // Eliminates over the best plan, which must exist, its own choice, and two of the workers'.
  void recombine(Incumbent& best, std::span<const Assignment> choices,
                 const Neighbourhood& neighbourhood, Random& random);
  // Eliminates over all that the guide has left, as far as the limits on an elimination allow.
  void exhaust(Incumbent& best, Random& random);

  Neighbourhood draw_neighbourhood(Random& random) const;
  const Assignment& choice() const { return choice_.strategies; }
  // Those since the last call.
  EliminationCounts take_eliminations() { return std::exchange(eliminations_, {}); }

 private:
  // The penalty on memory narrows from step to step, so the walk ends close to the limit.
  struct Walk {
    int length = 0;
    int steps_taken = 0;
    double first_width = 0;  // As a share of the limit.
  };

  void start_walk(const Incumbent& best, Random& random);
  EvaluatedAssignment repair_rounding(Neighbourhood neighbourhood, Incumbent& best, Random& random);
  Assignment propose(const MemoryPrices& prices, std::span<const Assignment* const> favourites,
                     const Neighbourhood& neighbourhood, Random& random);

  const SearchSpace& space_;
  LagrangianDual& dual_;
  Strategy widest_shortlist_;
  Walk walk_;
  EvaluatedAssignment choice_;
  Multipliers prices_;
  EliminationCounts eliminations_;  // Taken in every round, so there are none to save.
};

}  // namespace shardwright
