#pragma once

#include <cfenv>
#include <cmath>

#include "problem/problem.h"

namespace shardwright {

// While it lives, this thread rounds towards minus infinity. A result made only of sums, minima and
// products of positive numbers then never exceeds the exact one, which is what a bound needs.
// Start no parallel work in its scope: other threads would not follow.
class RoundDown {
 public:
  RoundDown() : previous_(std::fegetround()) { std::fesetround(FE_DOWNWARD); }
  ~RoundDown() { std::fesetround(previous_); }
  RoundDown(const RoundDown&) = delete;
  RoundDown& operator=(const RoundDown&) = delete;

 private:
  int previous_;
};

// Costs are whole numbers, so a bound on them may be rounded up.
inline Cost to_cost_bound(double bound) {
  if (bound >= static_cast<double>(kLargestCost)) return kLargestCost;
  return bound > 0 ? static_cast<Cost>(std::ceil(bound)) : 0;
}

}  // namespace shardwright
