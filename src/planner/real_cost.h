#pragma once

#include "cost/time/model_source.h"
#include "partition/mpi/communicator.h"
#include "problem/solution.h"

// A search's tables can put a plan below its real cost, in two ways. They hold one linear function
// of the totals, whereas the step time is the largest of many. And they give each resharding the
// time of its fastest path, which may not fit. So a search's bounds hold, but its plans must be
// priced again.
namespace shardwright {

// Rounded down, and cut off at kLongestSeconds.
Cost cost_of_seconds(double seconds);

// Collective. The solution, with its plan's real cost. A forbidden plan is dropped.
Solution with_real_cost(const TimeModel& model, Solution solution, const Communicator& ranks);

// Collective. Adds what a search of the model has found to what was known, which has real costs.
Solution with_finding(const TimeModel& model, Solution known, Solution found,
                      const Communicator& ranks);

// True if `best` is not within `gap`, and most of its gap lies between its cost and the cost that
// `relaxed` has in the tables.
bool is_gap_due_to_tables(const Solution& relaxed, const Solution& best, double gap);

}  // namespace shardwright
