#pragma once

#include <optional>

#include "search/bound/multipliers.h"
#include "search/bound/smoothed_dual.h"
#include "search/evaluated_assignment.h"
#include "search/random.h"
#include "search/tree/branch.h"

namespace shardwright {

// The Lagrangian dual of one branch. The memory limit is replaced by prices (Lagrange multipliers),
// which subgradient steps move towards the best bound, and the rest is relaxed by message passing.
// Its reduced costs and roundings tell the primal heuristic where to look for plans. Collective
// over the ranks that share the regions. docs/algorithm.md derives the bound.
class LagrangianDual {
 public:
  // `overflow_share` sets the first step size: an overflow of that share of the limit multiplies a
  // price by e.
  LagrangianDual(const SearchSpace& space, double overflow_share);

  // Starts at the root branch. A new object needs either this, or loading by persist().
  void start();
  void persist(const ArchiveGroup& group);

  // Moves to another branch, and continues from its warm start. With `is_smoothed`, a SmoothedDual
  // moves the messages and prices there.
  void enter(Branch branch, bool is_smoothed, Random random);
  // Says that the branch's bound no longer matters, so that the smoothed dual can go.
  void leave() { smoothed_.reset(); }
  // One round of dual ascent: sweeps alternate with price updates, and then the bound is evaluated.
  // The step size starts to shrink once a plan is known.
  void ascend(bool has_plan, WideCost cutoff);
  // Sweeps and evaluates the bound at other prices. prices() stays as it is.
  void evaluate_at(const Multipliers& prices);
  // Accepts a bound on the branch that was proved elsewhere, as by an exact elimination.
  void raise_bound(double bound) { branch_.lower_bound = std::max(branch_.lower_bound, bound); }
  // Reduced-cost fixing: removes the strategies that no plan cheaper than `cutoff` can use.
  void fix_by_reduced_cost(WideCost cutoff);

  // Whether the bound has recently risen too little, compared with its distance from `cutoff`.
  bool has_stalled(WideCost cutoff) const;
  // Splits the branch. Every plan in it that costs less than `cutoff` is in one of the children or,
  // if there are none, is rounding(). The children still lack their warm start.
  std::vector<Branch> split(WideCost cutoff, Random random);
  WarmStart warm_start() const;

  const Relaxation& relaxation() const { return relaxation_; }
  const Multipliers& prices() const { return prices_; }
  // The assignment that the last sweep was rounded to. It need not be a plan.
  const EvaluatedAssignment& rounding() const { return rounding_; }
  // A lower bound on those of the branch's plans that cost less than every cutoff given so far.
  double lower_bound() const { return branch_.lower_bound; }
  bool is_at_root() const { return branch_.depth == 0; }

 private:
  // What has happened since the branch was entered.
  struct History {
    double age = 0;  // Counted in price updates. The step size shrinks as this grows.
    std::vector<double> mean_excess;  // A moving average of the roundings' excess: the subgradient.
    // The latest few roundings, and the best bound so far as of each of the latest few rounds.
    std::vector<Assignment> roundings;
    std::vector<double> best_bounds;
  };

  void sweep_at(MemoryPrices prices, int sweep_count);
  void start_with_one_price();
  void update_prices();
  void ascend_by_subgradients(bool has_plan);
  void ascend_smoothly(WideCost cutoff);
  StrategyValues drop_strategies(WideCost cutoff);

  const SearchSpace& space_;
  double overflow_share_;
  Relaxation relaxation_;
  Branch branch_;
  EvaluatedAssignment rounding_;
  Multipliers prices_;
  History history_;
  std::optional<SmoothedDual> smoothed_;
};

}  // namespace shardwright
