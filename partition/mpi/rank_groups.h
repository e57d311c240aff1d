#pragma once

#include <span>
#include <vector>

#include "partition/mpi/communicator.h"

namespace shardwright {

// A group of ranks, and the jobs that it has been given.
struct RankGroup {
  Communicator ranks;
  std::vector<std::size_t> jobs;  // In rising order.
};

// Collective. Splits the ranks into one group for each job, or into single ranks if there are more
// jobs than ranks, and balances the estimated `work` over the groups. Returns this rank's group.
RankGroup deal_to_groups(std::span<const double> work, const Communicator& ranks);

}  // namespace shardwright
