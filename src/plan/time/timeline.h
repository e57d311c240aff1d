#pragma once

#include "plan/figures.h"
#include "plan/time/routing.h"

namespace shardwright {

// Plays one step on one device. Kernels wait for their activations' moves. Weights are gathered,
// and gradients reduced, on a second stream.
Throughput describe_throughput(const TimeModel& model, std::span<const Strategy> strategies,
                               const Routing& routing);

}  // namespace shardwright
