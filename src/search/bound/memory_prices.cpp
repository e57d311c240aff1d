#include "search/bound/memory_prices.h"

#include <cmath>
#include <numeric>

#include "search/bound/round_down.h"

namespace shardwright {

MemoryPrices::MemoryPrices(std::span<const double> per_point) : sums_(per_point.size() + 1) {
  const double total = std::accumulate(per_point.begin(), per_point.end(), 0.0);
  if (total <= 0) return;
  // Leaves room in a double's 53 bits for the total. Prices far below it become zero, and zero
  // prices cost the search no work.
  constexpr int kBits = 32;
  const double unit = std::ldexp(1.0, std::ilogb(total) - kBits);
  const double per_unit = 1 / unit;
  for (std::size_t point = 0; point < per_point.size(); ++point) {
    sums_[point + 1] =
        sums_[point] +
        static_cast<double>(static_cast<std::int64_t>(per_point[point] * per_unit)) * unit;
  }
}

double MemoryPrices::bound_from(double least_priced_cost, const Profile& headroom) const {
  return rounded_down([&] {
    double constant = 0;
    for (std::size_t point = 0; point < headroom.size(); ++point) {
      constant += (sums_[point + 1] - sums_[point]) * static_cast<double>(-headroom[point]);
    }
    return least_priced_cost + constant;
  });
}

}  // namespace shardwright
