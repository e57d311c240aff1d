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

// The share of an operation's backward pass that computes its weights' gradients.
double weight_gradient_share(const NodeKind& kind);

// The operation's arithmetic for one micro-batch, if it is spread evenly over the mesh. No strategy
// takes less in any pass.
Totals least_totals(const NodeKind& kind, const Deployment& deployment);

// An operation's arithmetic on all devices for one micro-batch, not counting any recomputation.
double model_flops(const NodeKind& kind);

}  // namespace shardwright
