#pragma once

#include <optional>

#include "partition/mpi/communicator.h"
#include "planner/relaxation/cutting_planes.h"

namespace shardwright {

// Collective. Makes a plan in which each block takes its strategies from one of the relaxations, so
// that each stage is as fast as its memory allows. That needs no search, and is nearly as good as
// one. `cut` is the relaxations' model with its cuts, if it has stages. Returns nothing if it finds
// no plan that fits.
std::optional<std::vector<Strategy>> stitch_plan(const TimeModel& cut, const CuttingPlanes& planes,
                                                 const Communicator& ranks);

}  // namespace shardwright
