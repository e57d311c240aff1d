#pragma once

#include <span>

#include "cost/strategies/candidates.h"
#include "cost/time/kernel_rates.h"

namespace shardwright {

// The length of each loop if none is split.
std::vector<double> whole_extents(const NodeKind& kind);
// The iterations of a nest of loops. `extents` has the length of each of a rule's loops on one
// device.
double iterations_of(const Rule::Dimension& loops, std::span<const double> extents);

// The loops that both of attention's products have.
Rule::Dimension loops_of_scores(const NodeKind& attention);

// The time of each pass, from its arithmetic and its memory traffic. `load` is the busiest
// device's work, as a multiple of an even share.
PassSeconds operation_seconds(const NodeKind& kind, std::span<const double> extents, double load,
                              const Candidate& candidate, const KernelRates& rates);

// The share of an operation's backward pass that computes its weights' gradients.
double weight_gradient_share(const NodeKind& kind);

// The operation's arithmetic for one micro-batch, if it is spread evenly over the mesh. No strategy
// takes less in any pass.
Totals least_totals(const NodeKind& kind, const Deployment& deployment);

// An operation's arithmetic on all devices for one micro-batch, not counting any recomputation.
double model_flops(const NodeKind& kind);

}  // namespace shardwright
