#pragma once

#include <span>
#include <vector>

#include "problem/profile.h"

namespace shardwright {

// A price per byte at each step: the Lagrange multipliers of the memory limit.
class MemoryPrices {
 public:
  // Rounds them to a common unit, so that sums over intervals are exact.
  explicit MemoryPrices(std::span<const double> per_step);

  // Of a byte held during the steps [begin, end).
  double of(TimePoint begin, TimePoint end) const { return sums_[end] - sums_[begin]; }
  double of(const MemoryTerm& term) const { return of(term.begin, term.end); }

  // Turns the least of cost plus priced memory into a lower bound on the cost of any plan that
  // fits.
  double bound_from(double least_priced_cost, const Profile& headroom) const;

 private:
  std::vector<double> sums_;  // Over the steps before each one.
};

}  // namespace shardwright
