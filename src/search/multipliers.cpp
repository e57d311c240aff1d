#include "search/multipliers.h"

#include <cmath>
#include <numeric>

#include "search/tune.h"

namespace shardwright {

Multipliers::Multipliers(std::size_t step_count, double typical_total, double dearness)
    : typical_total_(typical_total),
      per_step_(step_count, dearness * typical_total / static_cast<double>(step_count)) {}

void Multipliers::scale(double factor) {
  for (double& price : per_step_) price = std::min(price * factor, 1e9 * typical_total_);
}

void Multipliers::adjust(const Profile& excess, double width_bytes, double largest_move) {
  const double peak = std::abs(static_cast<double>(peak_of(excess)));
  const double rate = 1 / std::max(width_bytes, peak / largest_move);
  const double total = std::accumulate(per_step_.begin(), per_step_.end(), 0.0);
  double overflow = 0;
  for (const Bytes bytes : excess) overflow += static_cast<double>(std::max<Bytes>(bytes, 0));

  // A price that has withered must come back quickly when its step overflows.
  const double revival = TUNE(revival, 0.05) * rate * peak * std::max(total, 1e-4 * typical_total_);
  const double ceiling = 1e9 * typical_total_;
  for (std::size_t step = 0; step < excess.size(); ++step) {
    const auto bytes = static_cast<double>(excess[step]);
    double price =
        per_step_[step] * std::exp(std::max(rate * bytes, -TUNE(fall, 3) * largest_move));
    if (bytes > 0) price = std::max(price, revival * bytes / overflow);
    per_step_[step] = price < 1e-15 * typical_total_ ? 0 : std::min(price, ceiling);
  }
}

}  // namespace shardwright
