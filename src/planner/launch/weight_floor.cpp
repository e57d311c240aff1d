#include "planner/launch/weight_floor.h"

#include "cost/time/candidate_costs.h"

namespace shardwright {

WeightFloor::WeightFloor(const StepGraph& step, const Recipe& recipe, const Deployment& deployment)
    : step_(step),
      recipe_(recipe),
      deployment_(deployment),
      network_(deployment.mesh, deployment.cluster, deployment.pipeline.stages) {}

AxisSet WeightFloor::replicating_axes(const Operand& weight) const {
  const AxisSet stacking = weight.view.size() > 2 ? recipe_.expert : 0;
  return (recipe_.data | recipe_.context) & ~stacking & deployment_.mesh.axes_above_one();
}

double WeightFloor::bytes_as_read(const Operand& weight) const {
  const Mesh& mesh = deployment_.mesh;
  const std::int64_t pieces = mesh.device_count() / mesh.size_of(replicating_axes(weight));
  return static_cast<double>(element_count(weight.view)) * weight.element_bytes /
         static_cast<double>(pieces);
}

// A vector need not be split by the tensor axes, and a small matrix cannot be cut as often as the
// recipe asks.
bool WeightFloor::follows_recipe(const Operand& weight) const {
  return weight.view.size() > 1 &&
         std::ranges::max(weight.view) >= deployment_.mesh.size_of(recipe_.tensor | recipe_.shard);
}

Load WeightFloor::load_of_weight(const NodeKind& kind) const {
  const Operand& weight = kind.operands[0];
  const AxisSet replicating = replicating_axes(weight);
  const AxisSet state_axes =
      recipe_.shards_optimizer ? replicating & ~recipe_.shard & ~recipe_.whole_optimizer : 0;
  const auto shards = static_cast<double>(deployment_.mesh.size_of(replicating & recipe_.shard));
  Candidate stored{{{Layout(), Layout().with(state_axes, Layout::kPartial),
                     static_cast<Bytes>(bytes_as_read(weight) / shards)}}};
  price_candidate(kind, network_, deployment_, stored);
  const Bytes bytes = stored.ports[0].bytes + stored.gradient_bytes + stored.optimizer_bytes;
  return {follows_recipe(weight) ? stored.totals : Totals(), static_cast<double>(bytes)};
}

// The weight's own node reduces the gradient over the axes that shard only the optimizer's state.
Totals WeightFloor::totals_of_edge(const EdgeKind& edge) const {
  const NodeKind& reader = step_.node_kinds[edge.reader];
  const Operand& weight = reader.operands[edge.reader_operand];
  const AxisSet replicating = replicating_axes(weight);
  if (!follows_recipe(weight) || !has_mark(Batching::kBatch, reader) ||
      (recipe_.context != 0 && !has_mark(Batching::kSequence, reader))) {
    return {};
  }
  const AxisSet shard = replicating & recipe_.shard;
  const AxisSet copies = replicating & (recipe_.shards_optimizer ? recipe_.whole_optimizer : ~0U);
  const double bytes = bytes_as_read(weight);
  const double gather = network_.least_gather_seconds(shard, bytes);
  EdgeTraffic traffic{gather, weight.is_kept ? gather : 0};
  if (weight.has_gradient && (shard | copies) != 0) {
    const double gradient_bytes =
        bytes / weight.element_bytes * deployment_.training.gradient_bytes(weight.element_bytes);
    const auto pieces = static_cast<double>(deployment_.mesh.size_of(replicating & ~copies));
    (shard != 0 ? traffic.backward : traffic.once) +=
        network_.least_gather_seconds(replicating, gradient_bytes) +
        network_.least_gather_seconds(copies, gradient_bytes / pieces);
  }
  return traffic.totals_under(deployment_.exposed_shares().weights);
}

Load WeightFloor::load_of(const BlockChain::Pattern& pattern) const {
  Load load;
  for (const BlockChain::Node& node : pattern.nodes) {
    const NodeKind& kind = step_.node_kinds[node.kind];
    if (kind.role == NodeRole::parameter && !node.is_stand_in) load.add(load_of_weight(kind));
  }
  for (const BlockChain::Edge& edge : pattern.edges) {
    const EdgeKind& kind = step_.edge_kinds[edge.kind];
    if (step_.node_kinds[kind.source].role == NodeRole::parameter) {
      load.totals.add(totals_of_edge(kind));
    }
  }
  return load;
}

}  // namespace shardwright
