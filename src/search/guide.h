#pragma once

#include "search/choice.h"
#include "search/multipliers.h"
#include "search/relaxation.h"

namespace shardwright {

// A relaxation whose prices settle towards those that give the best bound. Its reduced costs and
// roundings show a walker where to look. Collective over the ranks that share the regions.
class Guide {
 public:
  // Prices grow e-fold, at first, for an overflow of this share of the limit.
  Guide(const SearchSpace& space, double overflow_share);

  // Sweeps, and moves the prices. Their steps start to shrink once there is a plan.
  void settle(bool has_plan);
  // Sweeps at other prices, and leaves its own as they are.
  void look_at(const Multipliers& prices);

  const Relaxation& relaxation() const { return relaxation_; }
  const Multipliers& prices() const { return prices_; }
  const Choice& rounding() const { return rounding_; }
  double lower_bound() const { return lower_bound_; }

 private:
  void sweep_at(const Multipliers& prices);

  const SearchSpace& space_;
  double overflow_share_;
  Relaxation relaxation_;
  double lower_bound_;
  Multipliers prices_;
  Choice rounding_;
  int settled_moves_ = 0;
};

}  // namespace shardwright
