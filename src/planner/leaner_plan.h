#pragma once

#include <vector>

#include "cost/time/time_model.h"
#include "partition/mpi/communicator.h"

namespace shardwright {

// Collective. Settles ties in time, which a search leaves to chance unless memory is short. A node,
// or a group of tied ones, takes a strategy with smaller operands if that changes none of the
// plan's times. That goes on until no node can. The result never has a higher peak than `plan`.
std::vector<Strategy> with_less_memory(const TimeModel& model, std::vector<Strategy> plan,
                                       const Communicator& ranks);

}  // namespace shardwright
