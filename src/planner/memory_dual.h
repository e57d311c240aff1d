#pragma once

#include <optional>
#include <tuple>
#include <vector>

#include "problem/problem.h"

namespace shardwright {

// A Lagrangian bound on one configuration. Memory at the peak of the activations is priced in place
// of being limited, and a problem without a limit is several times quicker to solve than the real
// one. For any price, its optimum less the price of the whole limit is a lower bound. The bound is
// concave in the price, and Kelley's cutting planes find its maximum.
class MemoryDual {
 public:
  // One solve at one price. It is valid under any memory limit.
  struct Sample {
    double cost_per_byte = 0;
    Cost bound = 0;  // On cost plus priced memory.
    // The cost and the memory of the best plan at this price.
    double cost = 0;
    double bytes = 0;
  };

  std::vector<Sample> samples;

  Cost bound_under(Bytes limit) const;
  // The bound without any limit, once the price 0 has been tried.
  std::optional<Cost> unlimited_bound() const;
  // The price that gave the highest bound.
  double best_price_under(Bytes limit) const;
  // The price to try next, or nothing if no price would raise the bound notably. `hint` is a price
  // that suited a similar configuration, or 0. A bound that cannot reach `cutoff` need not be
  // precise.
  std::optional<double> next_price_under(Bytes limit, double hint, Cost cutoff) const;
};

}  // namespace shardwright
