#pragma once

#include <set>

#include "base/lazy.h"
#include "cost/deployment.h"
#include "cost/step/blocks.h"
#include "cost/step/kernel_rule.h"
#include "cost/step/kinds.h"
#include "cost/strategies/pins.h"
#include "model/analysis/repetition.h"

namespace shardwright {

// What the time model finds out about a graph before it has any strategies.
struct Analysis {
  Analysis(const Graph& model, const Deployment& setting);
  Analysis(const Analysis&) = delete;
  Analysis& operator=(const Analysis&) = delete;

  KernelRule rule_of(const Kernel& kernel) const {
    return compose(kernel, graph, views, dataflow, kernels);
  }
  Operator last_of(const Kernel& kernel) const { return graph.operators()[kernel.members.back()]; }
  TensorId root_of(Dataflow::Read read) const {
    return dataflow.root_of(graph.operators()[read.reader].inputs[read.operand]);
  }

  // The named layer that the kernel belongs to. A loss is in none.
  std::optional<Layer> layer_of(const Kernel& kernel) const {
    if (last_of(kernel).known_type() == kCrossEntropy) return std::nullopt;
    return layers()[kernel.members.back()];
  }
  const Layers& layers() const {
    return found_layers.get([&] { return Layers(graph); });
  }

  const Blocks& blocks() const {
    return found_blocks.get([&] { return find_blocks(*this); });
  }
  const std::vector<NodeId>& block_starts() const { return blocks().starts; }

  Lazy<Blocks> found_blocks;
  Lazy<Layers> found_layers;
  const Graph& graph;
  const Deployment& deployment;
  StrategySwitches options;
  Views views;
  Batching batching;
  Dataflow dataflow;
  Pins pins;
  std::set<TensorId> kernel_ends;  // Pinned tensors that must not lie inside a kernel.
  KernelList kernels;              // Comes last, since it is found from all of the above.
};

}  // namespace shardwright
