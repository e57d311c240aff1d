#pragma once

#include "search/guide.h"
#include "search/incumbent.h"
#include "search/pruning.h"

namespace shardwright {

// One line of search: a choice that wanders through and around the memory limit, in short walks
// that start afresh. Whatever it comes across is offered to the best plan. Collective over the
// ranks that share the regions.
class Walker {
 public:
  // Walkers with even and odd numbers have different habits.
  Walker(const SearchSpace& space, std::size_t number, Strategy widest_shortlist);

  // One round's work. `round_random` is the same for all walkers.
  void advance(Incumbent& incumbent, const Random& round_random);

  double lower_bound() const { return std::max(guide_.lower_bound(), exact_bound_); }

 private:
  // The penalty on memory narrows from step to step, so the walk ends close to the limit.
  struct Walk {
    int length = 0;
    int steps_taken = 0;
    double first_width = 0;  // As a share of the limit.
  };

  void seek_first_plan(Incumbent& incumbent, Random& random);
  void start_walk(const Incumbent& incumbent, Random& random);
  void take_step(Incumbent& incumbent, Pruning pruning, Random& random);
  void polish(Incumbent& incumbent, const Pruning& pruning, Random& random);
  Pruning draw_pruning(Random& random) const;
  Assignment propose(const PricedCosts& costs, std::span<const Assignment* const> favourites,
                     const Pruning& pruning, Random& random);

  const SearchSpace& space_;
  std::size_t number_;
  Strategy widest_shortlist_;
  Guide guide_;
  double exact_bound_ = 0;  // From eliminations in which nothing was pruned.
  Walk walk_;
  Choice choice_;
  Multipliers prices_;
};

}  // namespace shardwright
