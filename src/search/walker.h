#pragma once

#include "search/incumbent.h"
#include "search/multipliers.h"
#include "search/pruning.h"
#include "search/relaxation.h"

namespace shardwright {

// One line of search. It has a relaxation, whose prices settle towards the best bound, and a choice
// that wanders through and around the memory limit, guided by that relaxation. Whatever the choice
// comes across is offered to the best plan. Collective over the ranks that share the regions.
class Walker {
 public:
  // Walkers with different numbers have different habits.
  Walker(const SearchSpace& space, std::size_t number, Strategy widest_shortlist);

  // `round_random` is the same for all walkers, so that they do about the same amount of work.
  void advance(Incumbent& incumbent, const Random& round_random);

  double lower_bound() const { return lower_bound_; }

 private:
  void seek_first_plan(Incumbent& incumbent, const Random& random);
  Choice relax(bool has_plan);
  void wander(const Choice& rounding, Incumbent& incumbent, Random common, Random own);
  void polish(Incumbent& incumbent, Random common, Random own);
  Pruning draw_pruning(double chance_of_subset, Random& random) const;
  Assignment propose(const PricedCosts& costs, std::span<const Assignment* const> favourites,
                     const Pruning& pruning, const Random& random);

  const SearchSpace& space_;
  std::size_t number_;
  Strategy widest_shortlist_;
  double memory_scale_;  // In bytes.

  Relaxation relaxation_;
  double lower_bound_;
  Multipliers bound_prices_;
  std::int64_t settling_steps_ = 0;

  Choice choice_;
  Multipliers choice_prices_;
  int steps_taken_ = 0;  // Of the current walk.
  int walk_length_ = 0;
  double first_width_ = 0;
};

}  // namespace shardwright
