#pragma once

#include "planner/formulation.h"

namespace shardwright {

struct MinMaxBudget {
  Budget each;  // Its gap and cutoff are also those of the whole.
  int searches = 0;
};

// For each search of a proof. A small problem gets more rounds, since they are cheap and its proof
// needs branching.
std::int64_t rounds_to_settle(const TimeModel& model, const SearchSettings& settings);

// Collective. The step time is a maximum of linear functions, and a search minimises only one. This
// searches again: first for means of the functions, whose weights move towards the best bound, and
// then for one function with limits on the others, which finds the plans that are at a tie between
// several. That is exact if the budget suffices, but for slower paths.
//
// `first` is a plan of the model, and `best` all that is known so far. The result's bound holds
// within the variation's strategies, if its objective is a lower bound on the step time.
Solution narrow_gap(const TimeModel& model, Variation variation, const Solution& first,
                    Solution best, const MinMaxBudget& budget, const SearchSettings& settings,
                    const Communicator& ranks);

}  // namespace shardwright
