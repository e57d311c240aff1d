#include "search/bound/multipliers.h"

#include <cmath>
#include <numeric>

#include "search/simd/portable_math.h"

namespace shardwright {
namespace {

// A cap on the price of the whole limit at one time point. It is above any cost, and well below the
// penalty that stands for "forbidden" in an elimination.
constexpr double kHighestWorth = 0x1p72;

}  // namespace

Multipliers::Multipliers(const SearchSpace& space, double typical_cost)
    : limit_bytes_(space.limit_bytes()),
      typical_total_(std::min(typical_cost + 1, kHighestWorth) / limit_bytes_),
      per_step_(space.headroom.size(),
                typical_total_ / static_cast<double>(space.headroom.size())) {}

void Multipliers::gather_on(std::size_t step) {
  const double total = std::accumulate(per_step_.begin(), per_step_.end(), 0.0);
  std::ranges::fill(per_step_, 0);
  per_step_[step] = total;
}

void Multipliers::scale(double factor) {
  for (double& price : per_step_) price = std::min(price * factor, kHighestWorth / limit_bytes_);
}

void Multipliers::adjust(const std::vector<double>& excess, double width, double largest_move) {
  if (excess.empty()) return;
  const double peak = std::abs(std::ranges::max(excess));
  const double rate = 1 / std::max(width * limit_bytes_, peak / largest_move);
  const double total = std::accumulate(per_step_.begin(), per_step_.end(), 0.0);
  double overflow = 0;
  for (const double bytes : excess) overflow += std::max(bytes, 0.0);

  // Multiplying cannot quickly raise a price that is at or near zero. So the time points that
  // overflow get at least this total price, in proportion to their overflow.
  const double revival = 0.05 * rate * peak * std::max(total, 1e-4 * typical_total_);
  const double steepest_fall = -3 * largest_move;
  const double negligible = std::max(1e-15 * typical_total_, 1e-9 * total);
  for (std::size_t step = 0; step < excess.size(); ++step) {
    if (per_step_[step] == 0 && excess[step] <= 0) continue;
    const double bytes = excess[step];
    double price = per_step_[step] * portable::exp(std::max(rate * bytes, steepest_fall));
    if (bytes > 0) price = std::max(price, revival * bytes / overflow);
    per_step_[step] = price < negligible ? 0 : std::min(price, kHighestWorth / limit_bytes_);
  }
}

}  // namespace shardwright
