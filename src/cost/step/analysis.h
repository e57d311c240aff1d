#pragma once

#include <set>

#include "cost/deployment.h"
#include "cost/step/blocks.h"
#include "cost/step/kernel_rule.h"
#include "cost/step/kinds.h"
#include "cost/strategies/pins.h"
#include "model/analysis/repetition.h"

namespace shardwright {

// What the time model finds out about a graph before it has any strategies.
struct Analysis {
  // Collective.
  Analysis(const Graph& model, const Deployment& setting, const Team& team);
  Analysis(const Analysis&) = delete;
  Analysis& operator=(const Analysis&) = delete;

  KernelRule rule_of(const Kernel& kernel) const {
    return compose(kernel, graph, views, dataflow, kernels);
  }
  [[gnu::always_inline]] Operator last_of(const Kernel& kernel) const {
    return graph.operators()[kernel.members.back()];
  }
  TensorId root_of(Dataflow::Read read) const {
    return dataflow.root_of(graph.operators()[read.reader].inputs[read.operand]);
  }

  // The named layer that the kernel belongs to. A loss is in none.
  std::optional<Layer> layer_of(NodeId kernel) const {
    const Operator last = last_of(kernels[kernel]);
    return last.known_type() == kCrossEntropy ? std::nullopt : layers[last.id];
  }
  const std::vector<NodeId>& block_starts() const { return blocks.starts; }

  const Graph& graph;
  const Deployment& deployment;
  StrategySwitches options;
  Layers layers;
  Views views;
  Batching batching;
  Dataflow dataflow;
  Pins pins;
  std::set<TensorId> kernel_ends;  // Pinned tensors that must not lie inside a kernel.
  // These two come last, since they are found from all of the above.
  KernelList kernels;
  Blocks blocks;
};

}  // namespace shardwright
