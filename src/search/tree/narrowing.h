#pragma once

#include "search/strategy_set.h"

// Ways to remove strategies from a branch without losing any plan that beats the incumbent.
namespace shardwright {

// Drops the strategies whose own bound reaches the cutoff.
void drop_strategies_by_bound(const StrategyValues& bounds, WideCost cutoff, StrategySet& allowed);

// Collective. Drops the strategies that overflow even if all other nodes take their smallest.
void drop_oversized_strategies(const SearchSpace& space, StrategySet& allowed);

}  // namespace shardwright
