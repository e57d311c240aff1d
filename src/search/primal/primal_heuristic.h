#pragma once

#include <utility>

#include "problem/elimination_counts.h"
#include "search/bound/lagrangian_dual.h"
#include "search/elimination/pruning.h"
#include "search/primal/incumbent.h"

namespace shardwright {

// Large neighbourhood search, steered by a Lagrangian dual's reduced costs. It improves a current
// assignment, which may exceed the memory limit at a penalty. After a short run of steps, a "walk",
// it restarts. Each assignment that it reaches is offered to the incumbent. Collective over the
// ranks that share the regions.
class PrimalHeuristic {
 public:
  PrimalHeuristic(LagrangianDual& dual, Strategy widest_shortlist);

  // Starts at the dual's rounding and prices. A new object needs either this, or loading.
  void start();
  void persist(const ArchiveGroup& group);

  // Multiplies the memory prices by 4, sweeps, and repairs the rounding by searching its
  // neighbourhood. On an infeasible problem the bound tends to grow until it proves that.
  void seek_first_plan(Incumbent& best, Random& random);
  // Searches a neighbourhood of the current assignment, and accepts the changes that lower its cost
  // plus penalty.
  void take_step(Incumbent& best, Neighbourhood neighbourhood, Random& random);
  // Makes the next step start a new walk.
  void abandon_walk() { walk_.steps_taken = walk_.length; }
  // Searches a neighbourhood that is spanned by the incumbent, which must exist, the current
  // assignment, and two that are drawn at random from `others`.
  void recombine(Incumbent& best, std::span<const Assignment> others,
                 const Neighbourhood& neighbourhood, Random& random);
  // Eliminates over all strategies that the dual has not ruled out, as far as the limits on
  // shortlists and tables allow. If they allow all, this also yields a bound.
  void solve_remaining(Incumbent& best, Random& random);

  Neighbourhood draw_neighbourhood(Random& random) const;
  const Assignment& current() const { return current_.strategies; }
  // Returns the eliminations made since the last call.
  EliminationCounts take_eliminations() { return std::exchange(eliminations_, {}); }

 private:
  // The penalty on memory gets steeper from step to step, so a walk ends close to the limit.
  struct Walk {
    int length = 0;
    int steps_taken = 0;
    // The penalty's width at the first step: the overflow, as a share of the limit, that multiplies
    // a price by e.
    double first_width = 0;
  };

  void start_walk(const Incumbent& best, Random& random);
  EvaluatedAssignment repair_rounding(Neighbourhood neighbourhood, Incumbent& best, Random& random);
  Assignment propose(const MemoryPrices& prices, std::span<const Assignment* const> references,
                     const Neighbourhood& neighbourhood, Random& random);

  const SearchSpace& space_;
  LagrangianDual& dual_;
  Strategy widest_shortlist_;
  Walk walk_;
  EvaluatedAssignment current_;
  Multipliers prices_;
  // These are taken in every round, so a checkpoint has none to save.
  EliminationCounts eliminations_;
};

}  // namespace shardwright
