#pragma once

#include <span>

#include "cost/strategies/node_choice.h"
#include "cost/time/time_model.h"
#include "plan/parallelism.h"

namespace shardwright {

// Reads the degrees off the strategies of the kernels that multiply or look up weights, and the
// ZeRO stage off the parameters' strategies. The names of the mesh axes play no part.
Parallelism describe_parallelism(const TimeModel& model, std::span<const Strategy> strategies,
                                 std::span<const NodeChoice> choices);

}  // namespace shardwright
