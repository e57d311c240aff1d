#pragma once

#include <span>

#include "cost/strategies/candidates.h"

namespace shardwright {

double streaming_seconds(double bytes, const Cluster& cluster);

// `trips` is the length of each of a rule's loops on one device.
double trips_of(const Rule::Dimension& loops, std::span<const double> trips);

// Each pass takes the longer of its arithmetic and its memory traffic. `load` is how many times its
// even share of the work falls to the busiest device.
PassSeconds operation_seconds(const NodeKind& kind, std::span<const double> trips, double load,
                              const Candidate& candidate, const Cluster& cluster);

// On all devices, for one micro-batch, without anything that is computed twice.
double model_flops(const NodeKind& kind);

}  // namespace shardwright
