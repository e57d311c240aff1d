#pragma once

#include "problem/problem.h"

namespace shardwright {

// A chain of nodes that all hold memory at one time point, under a limit that binds. Each byte
// saved costs nearly the same everywhere, so prices cannot tell good plans from the best and the
// tree gets deep.
Problem knapsack_chain(std::uint64_t seed);

// The optimum of such a chain, by dynamic programming over the strategy and the memory used.
Cost optimum_of_chain(const Problem& problem);

}  // namespace shardwright
