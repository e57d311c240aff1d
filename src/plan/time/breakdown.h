#pragma once

#include <span>

#include "cost/time/time_model.h"
#include "partition/mpi/communicator.h"
#include "plan/figures.h"

namespace shardwright {

// Collective. From the unrounded model, without the search's tables.
Breakdown break_down(const TimeModel& model, std::span<const Strategy> strategies,
                     const Communicator& ranks = {});

// Collective. The steps are cut into up to 256 equal runs, and each is given by its fullest.
std::vector<MemoryByKind> memory_over_step(const TimeModel& model,
                                           std::span<const Strategy> strategies,
                                           const Communicator& ranks);

// The few that take the most room at the fullest step.
std::vector<Holder> largest_at_peak(const TimeModel& model, std::span<const Strategy> strategies);

}  // namespace shardwright
