#pragma once

#include <vector>

#include "partition/mpi/communicator.h"
#include "shardwright/shardwright.h"

namespace shardwright {

// The best plan for the same step on each of several numbers of devices. The time limit is for all
// of them.
struct ScalingRequest {
  SolveRequest solve;  // Its `plan_path` is a folder, and it has no checkpoint and no devices.
  std::vector<std::int64_t> device_counts;
};

// Collective. The report has a plan if any of the counts has.
Report compare_device_counts(const ScalingRequest& request, const Communicator& ranks);

}  // namespace shardwright
