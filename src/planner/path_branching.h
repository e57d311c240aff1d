#pragma once

#include "cost/time/time_model.h"
#include "search/search.h"

// The search's tables give each resharding the time of its fastest path and the buffers of its
// smallest. So its bounds and its proofs of infeasibility hold for all paths, and its plans fit.
// But a plan that fits only on a slower path costs more than the tables say. This file accounts for
// that.
namespace shardwright {

// Collective. `relaxed` is a search's solution with the tables' cost, and `best` is all that is
// really known. If its gap is due to the paths, this narrows it by a
// short branch and bound on the size of single paths' buffers.
Solution branch_on_paths(const TimeModel& model, const Objective& objective,
                         const Solution& relaxed, Solution best, const SearchSettings& settings,
                         const Communicator& ranks);

}  // namespace shardwright
