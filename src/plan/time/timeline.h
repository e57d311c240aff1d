#pragma once

#include "plan/figures.h"
#include "plan/time/routing.h"

namespace shardwright {

// Simulates one step on one device. Kernels wait while their activations are resharded. Weights
// are gathered, and gradients reduced, on a second stream.
Throughput describe_throughput(const TimeModel& model, std::span<const Strategy> strategies,
                               const Routing& routing);

}  // namespace shardwright
