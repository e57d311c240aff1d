#pragma once

#include "search/bound/multipliers.h"
#include "search/evaluated_assignment.h"
#include "search/random.h"
#include "search/tree/branch.h"

namespace shardwright {

// The relaxation of one branch, with prices that settle towards those that give the best bound. Its
// reduced costs and roundings show where to look for plans. Collective over the ranks that share
// the regions.
class LagrangianDual {
 public:
  // Prices grow e-fold, at first, for an overflow of this share of the limit.
  LagrangianDual(const SearchSpace& space, double overflow_share);

  // A new guide starts at the root, or is loaded.
  void start();
  void persist(const ArchiveGroup& group);

  void enter(Branch branch, Random random);
  // Sweeps, and moves the prices. Their steps start to shrink once there is a plan.
  void ascend(bool has_plan);
  // Sweeps at other prices, and leaves its own as they are.
  void look_at(const Multipliers& prices);
  // Takes over a bound on the branch that was found in another way.
  void raise_bound(double bound) { branch_.lower_bound = std::max(branch_.lower_bound, bound); }
  // Rules out the strategies that cannot lead below the cutoff.
  void fix_by_reduced_cost(WideCost cutoff);

  // Whether the bound now rises too slowly, for what is left of the way to the cutoff.
  bool has_stalled(WideCost cutoff) const;
  // Every plan of the branch that costs less than the cutoff is in a child, or is the rounding.
  std::vector<Branch> split(WideCost cutoff, Random random);

  const Relaxation& relaxation() const { return relaxation_; }
  const Multipliers& prices() const { return prices_; }
  const EvaluatedAssignment& rounding() const { return rounding_; }
  // For the plans of the branch that cost less than every cutoff given so far.
  double lower_bound() const { return branch_.lower_bound; }
  bool is_at_root() const { return branch_.depth == 0; }

 private:
  // What has happened since the branch was entered.
  struct History {
    double age = 0;             // In moves of the prices. Their steps shrink with it.
    std::vector<double> drift;  // A running mean of the roundings' excess.
    // Only the latest are kept.
    std::vector<Assignment> roundings;
    std::vector<double> best_bounds;
  };

  void sweep_at(MemoryPrices prices, int sweep_count);
  void start_with_one_price();
  void move_prices();
  StrategyValues drop_strategies(WideCost cutoff);

  const SearchSpace& space_;
  double overflow_share_;
  Relaxation relaxation_;
  Branch branch_;
  EvaluatedAssignment rounding_;
  Multipliers prices_;
  History history_;
};

}  // namespace shardwright
