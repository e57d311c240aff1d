#pragma once

#include <span>

#include "cost/time/slower_paths.h"
#include "cost/time/time_model.h"
#include "partition/mpi/communicator.h"
#include "plan/figures.h"

namespace shardwright {

// Collective. Every resharding takes its fastest path, unless the plan would then pass the memory
// limit. If no paths keep it within the limit, they keep it within the least peak that it can have.
// All of the functions below price a plan with these paths.
SlowerPaths slower_paths_of(const TimeModel& model, std::span<const Strategy> strategies,
                            const Communicator& ranks = {});

// Collective. Prices a plan from the unrounded model, without the search's tables.
Breakdown break_down(const TimeModel& model, std::span<const Strategy> strategies,
                     const Communicator& ranks = {});

// Collective. Cuts the time points into at most 256 equal runs, and gives the fullest point of
// each.
std::vector<MemoryByKind> memory_over_step(const TimeModel& model,
                                           std::span<const Strategy> strategies,
                                           const Communicator& ranks);

// The few tensors and operators that hold the most at the memory's peak.
std::vector<Holder> largest_at_peak(const TimeModel& model, std::span<const Strategy> strategies);

}  // namespace shardwright
