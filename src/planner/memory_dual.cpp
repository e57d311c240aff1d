#include "planner/memory_dual.h"

#include <algorithm>
#include <cmath>

namespace shardwright {
namespace {

using Sample = MemoryDual::Sample;

Cost bound_from(const Sample& sample, Bytes limit) {
  if (sample.cost_per_byte == 0) return sample.bound;
  // Rounded up by more than the error of the products in the tables.
  const double rebate = std::ceil(sample.cost_per_byte * static_cast<double>(limit) * (1 + 1e-12));
  return rebate < static_cast<double>(sample.bound) ? sample.bound - static_cast<Cost>(rebate) : 0;
}

}  // namespace

Cost MemoryDual::bound_under(Bytes limit) const {
  Cost bound = 0;
  for (const Sample& sample : samples) bound = std::max(bound, bound_from(sample, limit));
  return bound;
}

std::optional<Cost> MemoryDual::unlimited_bound() const {
  const auto free = std::ranges::find(samples, 0.0, &Sample::cost_per_byte);
  return free == samples.end() ? std::nullopt : std::optional(free->bound);
}

double MemoryDual::best_price_under(Bytes limit) const {
  const auto best = std::ranges::max_element(
      samples, {}, [&](const Sample& sample) { return bound_from(sample, limit); });
  return best == samples.end() ? 0 : best->cost_per_byte;
}

std::optional<double> MemoryDual::next_price_under(Bytes limit, double hint, Cost cutoff) const {
  constexpr double kFirstShareOfCost = 0.1;  // What the whole limit costs at the first price.
  constexpr double kStep = 3;
  if (samples.empty()) return hint;
  const auto room = static_cast<double>(limit);
  // The best price lies above every price whose plan is too large, and below all others.
  const Sample* low = nullptr;
  const Sample* high = nullptr;
  for (const Sample& sample : samples) {
    if (sample.bytes > room) {
      if (low == nullptr || sample.cost_per_byte > low->cost_per_byte) low = &sample;
    } else if (high == nullptr || sample.cost_per_byte < high->cost_per_byte) {
      high = &sample;
    }
  }
  if (high == nullptr) {
    if (low->cost_per_byte > 0) return kStep * low->cost_per_byte;
    return hint > 0 ? hint : kFirstShareOfCost * low->cost / room;
  }
  // The bound cannot rise above the point where the lines of the two plans cross.
  const double price = low == nullptr ? 0 : (high->cost - low->cost) / (low->bytes - high->bytes);
  const double ceiling = high->cost + price * (high->bytes - room);
  const double notable_gain = ceiling < static_cast<double>(cutoff) ? 1.01 : 1.0005;
  if (price < 0 || ceiling <= notable_gain * static_cast<double>(bound_under(limit))) {
    return std::nullopt;
  }
  if (low != nullptr) return price;
  return high->cost_per_byte > 0 ? std::optional(high->cost_per_byte / kStep) : std::nullopt;
}

}  // namespace shardwright
