#pragma once

#include "cost/time/time_model.h"
#include "partition/mpi/communicator.h"
#include "plan/sharding.h"

namespace shardwright {

// Collective: each rank reads its share of the entries. Finds the strategies that `sharding`
// describes. Throws an InputError that names an entry that is missing, left over, or not what any
// strategy gives.
std::vector<Strategy> recognise_sharding(const TimeModel& model, const Sharding& sharding,
                                         const Communicator& ranks);

}  // namespace shardwright
