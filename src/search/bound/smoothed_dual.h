#pragma once

#include <vector>

#include "search/tree/branch.h"

namespace shardwright {

// Whether a SmoothedDual can work on this problem: it is undivided, and no edge holds memory.
bool can_be_smoothed(const SearchSpace& space);

// The Lagrangian dual of one branch, with soft minima in place of its minima. Plain message passing
// gets stuck where strategies tie, and its roundings say little about the best prices. The smoothed
// dual has a gradient everywhere, so messages and prices converge together. It proves nothing
// itself: a plain relaxation continues from its messages and prices, and yields the bound.
class SmoothedDual {
 public:
  // A new object needs either start(), or loading by persist().
  explicit SmoothedDual(const SearchSpace& space);

  void start(const WarmStart& from);
  void persist(const ArchiveGroup& group);

  // One round of sweeps and price updates, in a branch whose bound is `gap` below the cutoff.
  void ascend(const StrategySet& allowed, double gap);

  WarmStart warm_start() const { return {relaxation_.messages(), prices_}; }
  // For each strategy: its weight in the relaxation's solution, as a mean over the last round.
  // Those of a node add up to one.
  const StrategyValues& marginals() const { return marginals_; }

 private:
  struct Slopes;

  Slopes weigh_strategies(double temperature);
  void update_prices(const Slopes& slopes, double momentum, double least_total);

  const SearchSpace& space_;
  Relaxation relaxation_;
  std::vector<double> prices_;
  std::vector<double> former_prices_;  // The last update's result, before its momentum was added.
  double rounds_ = 0;                  // Since start().
  StrategyValues marginals_;
};

}  // namespace shardwright
