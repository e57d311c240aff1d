#pragma once

#include "plan/time/accountant.h"

// Where a plan's time and memory go.
namespace shardwright {

// Collective. With stages, the times and bytes sent are means over them, and the memory is that of
// the fullest.
Breakdown break_down(const Accountant& accountant);
Breakdown break_down(const TimeModel& model, std::span<const Strategy> strategies,
                     const Communicator& ranks = {});

// Collective. Cuts the fullest stage's time points into at most 256 equal runs, and gives the
// fullest point of each.
std::vector<MemoryByKind> memory_over_step(const Accountant& accountant);

// The few tensors and operators that hold the most at the memory's peak.
std::vector<Holder> largest_at_peak(const TimeModel& model, std::span<const Strategy> strategies);

}  // namespace shardwright
