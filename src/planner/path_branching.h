#pragma once

#include "cost/time/time_model.h"
#include "search/search.h"

// The search's tables give each resharding the time of its fastest path and the buffers of its
// smallest. So its bounds and its proofs of infeasibility hold for all paths, and its plans fit.
// But a plan that fits only on a slower path costs more than the tables say. This file accounts for
// that.
namespace shardwright {

// False if the tables are exact. On one mesh axis, every resharding is a single step.
bool may_need_slower_paths(const TimeModel& model);

// Collective. The solution, with the cost that its plan has on the paths that it really takes.
Solution with_real_cost(const TimeModel& model, Solution solution, const Communicator& ranks);

// True if most of the gap of `best` lies between its cost and that of `relaxed` in the tables.
bool is_gap_due_to_paths(const Solution& relaxed, const Solution& best);

// Collective. `relaxed` is a search's solution with the tables' cost, and `best` is all that is
// really known. If its gap is due to the paths, this narrows it by a
// short branch and bound on the size of single paths' buffers.
Solution branch_on_paths(const TimeModel& model, const Solution& relaxed, Solution best,
                         const SearchSettings& settings, const Communicator& ranks);

}  // namespace shardwright
