#pragma once

#include <vector>

#include "cost/deployment.h"
#include "cost/step/kinds.h"
#include "hardware/network.h"

namespace shardwright {

// One operand under one strategy.
struct Port {
  Layout value;
  Layout gradient;
  Bytes bytes = 0;  // Of the largest piece, of either.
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
  // In a whole step.
  double compute_seconds = 0;
  double communication_seconds = 0;  // That compute does not hide.
  std::vector<Transfer> transfers = {};
  std::int64_t transfer_count = 1;  // How often those run.

  // Of an operation. Each axis splits one factor, or none.
  Layout loops = {};
  AxisSet expert_axes = 0;
  Bytes expert_bytes = 0;

  // Of a parameter. Along the axes on which its gradient is a partial sum, the optimizer state is
  // sharded: the gradient is reduce-scattered to it, and the updated weight gathered from it.
  Bytes gradient_bytes = 0;
  Bytes optimizer_bytes = 0;
};

// Every strategy of a kind of node that the options allow; those that recompute come last. Only a
// MatMul can be left with none.
std::vector<Candidate> list_candidates(const NodeKind& kind, const Network& network,
                                       const Deployment& deployment,
                                       const StrategySwitches& options);

// Equal for kinds that have the same strategies, whatever those cost.
NodeKind without_prices(NodeKind kind);

}  // namespace shardwright
