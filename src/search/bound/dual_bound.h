#pragma once

#include "search/bound/relaxation.h"

namespace shardwright {

// Lower bounds from a relaxation's messages, after a sweep. Messages only shift cost between an
// edge and its nodes, which changes no assignment's total. So the minima of all nodes and edges,
// each taken alone, add up to a lower bound. That holds for any messages and prices, and all the
// arithmetic rounds down.
class DualBound {
 public:
  // Collective. The relaxation must not change while this is in use.
  explicit DualBound(const Relaxation& relaxation);

  // No plan that uses only the allowed strategies costs less than this.
  double lower_bound() const { return lower_bound_; }
  // For each strategy of one part: a lower bound on the plans that use that strategy.
  std::vector<double> bound_by_strategy(std::size_t part) const;

 private:
  Floats reduced_costs_of(std::size_t part) const;

  const Relaxation& relaxation_;
  const SearchSpace& space_;
  // For each separator strategy: its priced cost plus the messages of all parts.
  std::vector<double> separators_;
  double lower_bound_ = 0;
};

}  // namespace shardwright
