#pragma once

#include <vector>

#include "cost/step/kernel_kinds.h"
#include "cost/step/step_graph.h"

namespace shardwright {

// What the kind of a holder depends on.
struct HolderTraits {
  TensorId tensor = 0;
  NodeRole role = NodeRole::tensor;
  bool can_recompute = false;
  bool is_in_layer = false;
  bool is_read_only_by_projections = false;
  bool adds_adapter_gradient = false;
  bool is_waypoint = false;
  std::size_t gradient_count = 0;
};

NodeKind holder_kind(const Analysis& analysis, const HolderTraits& traits);

// What a stretch of a graph's tensors adds to its step. The holders and their kinds are numbered as
// if they came right after the kernels and theirs, and the edges' kinds from 0.
struct TensorStretch {
  std::vector<HolderTraits> holder_kinds;  // Each is given by its first holder.
  std::vector<EdgeKind> edge_kinds;
  StepGraph::NodeList holders;
  PackedList homes;  // By holder.
  StepGraph::LinkList edges;
  // These two are by tensor.
  StepGraph::PlaceList places;
  StepGraph::DemandList demands;

  static auto fields(auto& self) {
    auto& [holder_kinds, edge_kinds, holders, homes, edges, places, demands] = self;
    return std::tie(holder_kinds, edge_kinds, holders, homes, edges, places, demands);
  }
};

// For the tensors [first, end). The step must have its kernels, and no other nodes.
TensorStretch connect_tensors(const Analysis& analysis, const KernelKinds& kernel_kinds,
                              const StepGraph& step, TensorId first, TensorId end);

}  // namespace shardwright
