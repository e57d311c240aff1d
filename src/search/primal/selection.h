#pragma once

#include <span>
#include <vector>

#include "search/bound/memory_prices.h"
#include "search/primal/partition_crossover.h"

// Two ways to select the components of a partition crossover. Each returns one flag per component.
namespace shardwright {

// Takes each component that lowers cost plus an exponential penalty on memory. The penalty's slope
// at a time point starts at its price, and grows e-fold with every `width_bytes` added there.
std::vector<bool> select_by_penalty(std::span<const Component> components,
                                    std::vector<double> prices, double width_bytes);

// For a plan with this `excess`: takes each component that lowers cost and still fits, alone or
// with others that free the memory it needs for less than it gains. The prices only decide the
// order in which components are tried.
std::vector<bool> select_within_limit(std::span<const Component> components, Profile excess,
                                      const MemoryPrices& prices);

}  // namespace shardwright
