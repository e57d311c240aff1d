#include "search/bound/memory_prices.h"

#include <cmath>
#include <numeric>

#include "search/bound/round_down.h"

namespace shardwright {

MemoryPrices::MemoryPrices(std::span<const double> per_step) : sums_(per_step.size() + 1) {
  const double total = std::accumulate(per_step.begin(), per_step.end(), 0.0);
  if (total <= 0) return;
  // Leaves room in a double's 53 bits for the total. Prices far below it become zero, and zero
  // prices cost the search no work.
  constexpr int kBits = 32;
  const double unit = std::ldexp(1.0, std::ilogb(total) - kBits);
  const double per_unit = 1 / unit;
  for (std::size_t step = 0; step < per_step.size(); ++step) {
    sums_[step + 1] =
        sums_[step] +
        static_cast<double>(static_cast<std::int64_t>(per_step[step] * per_unit)) * unit;
  }
}

double MemoryPrices::bound_from(double least_priced_cost, const Profile& headroom) const {
  return rounded_down([&] {
    double refund = 0;
    for (std::size_t step = 0; step < headroom.size(); ++step) {
      refund += (sums_[step + 1] - sums_[step]) * static_cast<double>(-headroom[step]);
    }
    return least_priced_cost + refund;
  });
}

}  // namespace shardwright
