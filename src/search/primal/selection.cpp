#include "search/primal/selection.h"

#include <cmath>
#include <numeric>
#include <optional>

#include "search/simd/portable_math.h"

namespace shardwright {
namespace {

double priced_memory(const Component& component, const MemoryPrices& prices) {
  double total = 0;
  for (const Component::Interval& interval : component.memory) {
    total += prices.of(interval.begin, interval.end) * static_cast<double>(interval.bytes);
  }
  return total;
}

// The components in rising order of `key`.
std::vector<std::size_t> ranked_by(std::span<const Component> components, const auto& key) {
  std::vector<std::pair<double, std::size_t>> keyed;
  for (std::size_t i = 0; i < components.size(); ++i) keyed.emplace_back(key(components[i]), i);
  std::ranges::sort(keyed);
  std::vector<std::size_t> order;
  order.reserve(keyed.size());
  for (const auto& entry : keyed) order.push_back(entry.second);
  return order;
}

// Orders the components by their change in cost plus priced memory, relative to its two terms.
// Those that save both cost and memory come first, and those that save neither come last.
std::vector<std::size_t> best_value_first(std::span<const Component> components,
                                          const MemoryPrices& prices) {
  return ranked_by(components, [&](const Component& component) {
    const auto cost = static_cast<double>(component.cost);
    const double memory = priced_memory(component, prices);
    return (cost + memory) / (std::abs(cost) + std::abs(memory) + 1);
  });
}

class Knapsack {
 public:
  Knapsack(std::span<const Component> components, Profile excess)
      : components_(components), excess_(std::move(excess)), is_taken_(components.size()) {}

  void take_if_it_fits(std::size_t i) {
    const auto fits = [&](const Component::Interval& interval) {
      return interval.bytes <= 0 ||
             std::all_of(excess_.begin() + interval.begin, excess_.begin() + interval.end,
                         [&](Bytes excess) { return excess <= -interval.bytes; });
    };
    if (!is_taken_[i] && std::ranges::all_of(components_[i].memory, fits)) toggle(i);
  }

  // Takes the component `wanted`, and then takes or gives back others to relieve the fullest time
  // point, until everything fits. Undoes all that if it fails, or if the cost no longer falls.
  void trade_for(std::size_t wanted) {
    std::vector<std::size_t> toggled{wanted};
    WideCost change = toggle(wanted);
    while (change < 0 && toggled.size() <= kMostPartners) {
      const auto fullest = std::ranges::max_element(excess_);
      if (*fullest <= 0) return;
      const auto partner =
          cheapest_relief(static_cast<TimePoint>(fullest - excess_.begin()), toggled);
      if (!partner) break;
      toggled.push_back(*partner);
      change += toggle(*partner);
    }
    for (const std::size_t i : toggled) toggle(i);
  }

  const std::vector<bool>& taken() const { return is_taken_; }

 private:
  static constexpr std::size_t kMostPartners = 24;

  // Returns the change in cost.
  WideCost toggle(std::size_t i) {
    const Bytes sign = is_taken_[i] ? -1 : 1;
    is_taken_[i] = !is_taken_[i];
    components_[i].add_to(excess_, sign);
    return sign * components_[i].cost;
  }

  std::optional<std::size_t> cheapest_relief(TimePoint point,
                                             const std::vector<std::size_t>& excluded) const {
    std::optional<std::size_t> best;
    double least_cost_per_byte = kInfinity;
    for (std::size_t i = 0; i < components_.size(); ++i) {
      const Bytes sign = is_taken_[i] ? -1 : 1;
      const Bytes freed = std::min(-sign * components_[i].bytes_at(point), excess_[point]);
      if (freed <= 0) continue;
      const double cost_per_byte =
          static_cast<double>(sign * components_[i].cost) / static_cast<double>(freed);
      if (cost_per_byte < least_cost_per_byte && std::ranges::find(excluded, i) == excluded.end()) {
        least_cost_per_byte = cost_per_byte;
        best = i;
      }
    }
    return best;
  }

  std::span<const Component> components_;
  Profile excess_;
  std::vector<bool> is_taken_;
};

}  // namespace

std::vector<bool> select_by_penalty(std::span<const Component> components,
                                    std::vector<double> prices, double width_bytes) {
  const auto growth = [&](const Component::Interval& interval) {
    constexpr double kLargestExponent = 50;
    return portable::exp(
               std::min(static_cast<double>(interval.bytes) / width_bytes, kLargestExponent)) -
           1;
  };
  const auto penalty_of = [&](const Component& component) {
    double total = 0;
    for (const Component::Interval& interval : component.memory) {
      total += growth(interval) *
               std::reduce(prices.begin() + interval.begin, prices.begin() + interval.end);
    }
    return total * width_bytes;
  };

  std::vector<bool> is_taken(components.size());
  const std::vector<std::size_t> order = best_value_first(components, MemoryPrices(prices));
  // A second pass takes what the first has made room for.
  for (int pass = 0; pass < 2; ++pass) {
    for (const std::size_t i : order) {
      if (is_taken[i] || static_cast<double>(components[i].cost) + penalty_of(components[i]) > 0)
        continue;
      is_taken[i] = true;
      for (const Component::Interval interval : components[i].memory) {
        const double factor = 1 + growth(interval);
        for (std::size_t point = interval.begin; point < interval.end; ++point)
          prices[point] *= factor;
      }
    }
  }
  return is_taken;
}

std::vector<bool> select_within_limit(std::span<const Component> components, Profile excess,
                                      const MemoryPrices& prices) {
  Knapsack knapsack(components, std::move(excess));
  const std::vector<std::size_t> order = best_value_first(components, prices);
  const auto fill = [&] {
    for (const std::size_t i : order) {
      const bool gains = components[i].cost < 0;
      const bool frees = components[i].cost == 0 && priced_memory(components[i], prices) < 0;
      if (gains || frees) knapsack.take_if_it_fits(i);
    }
  };
  fill();
  constexpr std::size_t kMostTrades = 16;
  std::size_t trades = 0;
  for (const std::size_t i : order) {
    if (knapsack.taken()[i] || components[i].cost >= 0) continue;
    if (++trades > kMostTrades) break;
    knapsack.trade_for(i);
  }
  if (trades > 0) fill();
  return knapsack.taken();
}

}  // namespace shardwright
