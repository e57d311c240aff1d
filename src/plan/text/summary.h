#pragma once

#include <string>

#include "partition/mpi/communicator.h"
#include "plan/plan.h"

namespace shardwright {

// The text that `solve` prints: what the plan is, its figures, and what it was compared with.
// Collective, since the ranks share out the weights. Only rank 0 gets the text.
std::string summarise(const Plan& plan, const Communicator& ranks = {});

}  // namespace shardwright
