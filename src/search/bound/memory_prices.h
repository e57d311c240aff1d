#pragma once

#include <span>
#include <vector>

#include "problem/profile.h"

namespace shardwright {

// A cap on the price of the whole limit at one time point. It is above any cost, and well below the
// penalty that stands for "forbidden" in an elimination.
inline constexpr double kHighestPriceOfLimit = 0x1p72;

// A price per byte at each time point: the Lagrange multipliers of the memory limit, fixed for one
// computation. "Priced memory" is each memory term's bytes times the price of its interval.
class MemoryPrices {
 public:
  // Rounds the prices down to a common unit, so that sums over intervals are exact.
  explicit MemoryPrices(std::span<const double> per_point);

  // The price of one byte that is live during the time points [begin, end).
  double of(TimePoint begin, TimePoint end) const { return sums_[end] - sums_[begin]; }
  double of(const MemoryTerm& term) const { return of(term.begin, term.end); }

  // Turns the minimum of cost plus priced memory into a lower bound on the cost of any plan that
  // fits, by subtracting the price of the headroom.
  double bound_from(double least_priced_cost, const Profile& headroom) const;

 private:
  // Prefix sums: sums_[t] is the total price of the time points before t.
  std::vector<double> sums_;
};

}  // namespace shardwright
