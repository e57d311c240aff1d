#pragma once

#include "partition/mpi/communicator.h"
#include "shardwright/shardwright.h"

namespace shardwright {

// The plans from the fastest that fits down to the smallest, of which none is both slower and
// larger than another. The time limit is for all of them.
struct FrontierRequest {
  SolveRequest solve;  // Its `plan_path` is a folder, and it has no checkpoint.
  int point_count = 8;
};

// Collective.
Report trace_frontier(const FrontierRequest& request, const Communicator& ranks);

}  // namespace shardwright
