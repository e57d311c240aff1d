#pragma once

#include <vector>

#include "cost/deployment.h"
#include "cost/step/kinds.h"
#include "cost/time/totals.h"
#include "hardware/network.h"

namespace shardwright {

// One operand under one strategy.
struct Port {
  Layout value;
  Layout gradient;
  Bytes bytes = 0;  // The size of the largest shard of the value, and of the gradient.
};

// What one pass over one micro-batch takes.
struct PassSeconds {
  double forward = 0;
  double backward = 0;
};

// One strategy of a node, and what it costs there.
struct Candidate {
  std::vector<Port> ports;  // One for each operand.
  bool is_recomputed = false;
  PassSeconds pass = {};
  // These times are for a whole step, with all of its micro-batches.
  double compute_seconds = 0;
  double communication_seconds = 0;  // Of a weight's traffic, only the exposed share.
  Totals totals = {};
  std::vector<Transfer> transfers = {};
  std::int64_t transfer_count = 1;   // How often the transfers run in a step.
  std::int64_t reduction_count = 1;  // The same for a weight's reduce-scatter.
  double activation_factor = 1;      // The stack keeps this multiple of the node's activations.

  // Only operations use these. In `loops`, each axis splits one factor of the rule, or none.
  Layout loops = {};
  AxisSet expert_axes = 0;
  Bytes inner_bytes = 0;  // See kInnerTensors.

  // Only parameters use these. The optimizer state is sharded along the axes on which the gradient
  // is a partial sum, as in ZeRO-1: the gradient is reduce-scattered, and the updated weight
  // gathered.
  Bytes gradient_bytes = 0;
  Bytes optimizer_bytes = 0;

  std::int64_t count_of(const Transfer& transfer) const {
    return transfer.collective == Collective::reduce_scatter ? reduction_count : transfer_count;
  }
};

// Every strategy that the options allow for a kind of node. The strategies that recompute come
// last. Only a MatMul, or a kernel with pins inside, can be left without any.
std::vector<Candidate> list_candidates(const NodeKind& kind, const Network& network,
                                       const Deployment& deployment);

// The axes that split one factor of an operation.
inline AxisSet axes_of_factor(const Layout& loops, FactorId factor) {
  return loops.axes_of(static_cast<Layout::Role>(factor));
}

// The length of each of an operation's loops, on the device with the longest.
std::vector<double> extents_of(const NodeKind& kind, const Layout& loops, const Mesh& mesh);

// Strips what only affects costs, so that kinds with the same strategies come out equal.
NodeKind without_costs(NodeKind kind);

}  // namespace shardwright
