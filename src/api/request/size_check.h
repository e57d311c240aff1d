#pragma once

#include "io/size_check.h"
#include "partition/mpi/ram.h"
#include "shardwright/options.h"

namespace shardwright {

// Refuses a model whose graph would not fit in RAM, before reading it has taken much. For a
// launcher, and under MindSpore's cost model, each rank works on the whole step and so needs more.
SizeCheck size_check_for(Ram ram, CostModel cost_model, bool is_for_launcher = false);

}  // namespace shardwright
