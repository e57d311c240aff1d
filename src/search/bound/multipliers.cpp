#include "search/bound/multipliers.h"

#include <cmath>
#include <numeric>

#include "search/simd/portable_math.h"

namespace shardwright {

Multipliers::Multipliers(const SearchSpace& space, double typical_cost)
    : limit_bytes_(space.limit_bytes()),
      typical_total_(std::min(typical_cost + 1, kHighestPriceOfLimit) / limit_bytes_),
      per_point_(space.headroom.size(),
                 typical_total_ / static_cast<double>(space.headroom.size())) {}

void Multipliers::gather_on(std::size_t point) {
  const double total = std::accumulate(per_point_.begin(), per_point_.end(), 0.0);
  std::ranges::fill(per_point_, 0);
  per_point_[point] = total;
}

void Multipliers::scale(double factor) {
  for (double& price : per_point_)
    price = std::min(price * factor, kHighestPriceOfLimit / limit_bytes_);
}

void Multipliers::adjust(const std::vector<double>& excess, double width, double largest_step) {
  if (excess.empty()) return;
  const double peak = std::abs(std::ranges::max(excess));
  const double rate = 1 / std::max(width * limit_bytes_, peak / largest_step);
  const double total = std::accumulate(per_point_.begin(), per_point_.end(), 0.0);
  double overflow = 0;
  for (const double bytes : excess) overflow += std::max(bytes, 0.0);

  // Multiplying cannot quickly raise a price that is at or near zero. So the time points that
  // overflow get at least this total price, in proportion to their overflow.
  const double least_overflow_price = 0.05 * rate * peak * std::max(total, 1e-4 * typical_total_);
  const double steepest_fall = -3 * largest_step;
  const double negligible = std::max(1e-15 * typical_total_, 1e-9 * total);
  for (std::size_t point = 0; point < excess.size(); ++point) {
    if (per_point_[point] == 0 && excess[point] <= 0) continue;
    const double bytes = excess[point];
    double price = per_point_[point] * portable::exp(std::max(rate * bytes, steepest_fall));
    if (bytes > 0) price = std::max(price, least_overflow_price * bytes / overflow);
    per_point_[point] =
        price < negligible ? 0 : std::min(price, kHighestPriceOfLimit / limit_bytes_);
  }
}

}  // namespace shardwright
