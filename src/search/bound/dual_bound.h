#pragma once

#include "search/bound/relaxation.h"

namespace shardwright {

// Bounds from a relaxation's messages, after a sweep. Moving a message from an edge to a node
// changes no choice's priced cost, so the sum of each node's and each edge's own minimum is a
// bound. It holds for any messages and prices, and all its arithmetic rounds down.
class DualBound {
 public:
  // Collective. The relaxation must not change while this is in use.
  explicit DualBound(const Relaxation& relaxation);

  // No plan of the allowed strategies that fits costs less.
  double lower_bound() const { return lower_bound_; }
  // The same for the plans that take each strategy of one part.
  std::vector<double> bound_by_strategy(std::size_t part) const;

 private:
  Floats surplus_of(std::size_t part) const;

  const Relaxation& relaxation_;
  const SearchSpace& space_;
  std::vector<double> separators_;  // Priced costs plus the messages of all parts.
  double lower_bound_ = 0;
};

}  // namespace shardwright
