#pragma once

#include <span>
#include <vector>

#include "search/random.h"
#include "search/tree/branch.h"

namespace shardwright {

// Collective. Splits a branch in two, at a node on which the recent roundings of its relaxation
// disagree. The first child has the strategy that most of them take. `bounds` holds a lower bound
// for each strategy. There are no children if no node has two strategies left.
std::vector<Branch> split_branch(const Branch& branch, const Relaxation& relaxation,
                                 std::span<const Assignment> roundings,
                                 const StrategyValues& bounds, Random random);

// The same for a smoothed relaxation, whose `marginals` say more than roundings do. `gap` is the
// distance from the branch's bound to the cutoff.
std::vector<Branch> split_by_marginals(const Branch& branch, const Relaxation& relaxation,
                                       const StrategyValues& marginals,
                                       const StrategyValues& bounds, double gap);

}  // namespace shardwright
