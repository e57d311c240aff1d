#pragma once

#include <span>

#include "cost/strategies/candidates.h"

namespace shardwright {

double streaming_seconds(double bytes, const Cluster& cluster);

// The iterations of a nest of loops. `extents` has the length of each of a rule's loops on one
// device.
double iterations_of(const Rule::Dimension& loops, std::span<const double> extents);

// Each pass takes the longer of its arithmetic and its memory traffic. `load` is the busiest
// device's work, as a multiple of an even share.
PassSeconds operation_seconds(const NodeKind& kind, std::span<const double> extents, double load,
                              const Candidate& candidate, const Cluster& cluster);

// An operation's arithmetic on all devices for one micro-batch, not counting any recomputation.
double model_flops(const NodeKind& kind);

}  // namespace shardwright
