#pragma once

#include <map>

#include "search/branch.h"
#include "search/incumbent.h"

namespace shardwright {

// Branch and bound, least bound first, for problems that presolve leaves small. It closes the gap
// that prices alone cannot. Every rank has the whole problem and all open branches, and explores
// its share of them.
class Branching {
 public:
  // Collective.
  static bool suits(const Regions& regions);

  // Collective. No plan costs less than `lower_bound`, and none more than `dearest`.
  Branching(const SearchSpace& space, const Communicator& all_ranks, Cost lower_bound,
            WideCost dearest);

  // Collective. Explores up to `count` branches, and offers the plans that turn up.
  void advance(std::size_t count, Incumbent& incumbent);

  // No plan costs less than both this and the incumbent. Nothing, if every branch is closed.
  std::optional<Cost> least_open_bound() const;

 private:
  const SearchSpace& space_;
  Communicator all_ranks_;
  WideCost dearest_;
  Problem problem_;
  std::multimap<Cost, Branch> open_;  // By bound, and then by age.
};

}  // namespace shardwright
