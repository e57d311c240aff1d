#include "mindspore/plan/fusion.h"

#include "mindspore/deployment.h"
#include "mindspore/fusion/by_depth.h"
#include "mindspore/plan/sharding.h"
#include "plan/time/gradient_groups.h"

namespace shardwright::mindspore {
namespace {

// Lists of weights follow the order of the graph's tensors, as a plan's parameters do.
struct FusedWeight {
  TensorId tensor = 0;
  std::int64_t slice_elements = 0;
  bool is_reduced = false;
};

DepthGraph depth_graph(const Graph& graph, std::span<const double> computations,
                       std::span<const FusedWeight> weights) {
  DepthGraph depths{{}, {}, static_cast<std::uint32_t>(weights.size())};
  for (const Operator& op : graph.operators()) {
    DepthGraph::Node node{{}, computations[depths.nodes.size()], {}};
    for (const TensorId id : op.inputs) {
      const Tensor& input = graph.tensor(id);
      if (input.kind == TensorKind::result) node.inputs.push_back(graph.producer_of(id));
      if (input.kind != TensorKind::parameter) continue;
      const auto weight = std::ranges::lower_bound(weights, id, {}, &FusedWeight::tensor);
      node.weights.push_back(
          {static_cast<std::uint32_t>(weight - weights.begin()), weight->slice_elements});
    }
    depths.nodes.push_back(std::move(node));
  }
  for (const TensorId id : graph.outputs()) {
    if (graph.tensor(id).kind == TensorKind::result)
      depths.outputs.push_back(graph.producer_of(id));
  }
  return depths;
}

Fusion fuse_as_mindspore(const Graph& graph, std::span<const double> computations,
                         std::span<const FusedWeight> weights, const OptionValues& options) {
  Fusion fusion{options.fusion_algorithm, {}, {}};
  fusion.groups =
      fuse_by_depth(depth_graph(graph, computations, weights),
                    {options.fusion_algorithm, options.fusion_times, options.fusion_tail_share,
                     options.fusion_tail_time, options.fusion_inherent_time,
                     options.fusion_time_per_element, options.fusion_time_per_depth});
  for (std::size_t i = 0; i < weights.size(); ++i) {
    if (!weights[i].is_reduced) fusion.groups[i] = 0;
  }
  return fusion;
}

}  // namespace

std::optional<Fusion> group_by_depth(const Model& model, std::span<const Strategy> strategies,
                                     std::span<const double> computations) {
  const OptionValues options = option_values(model.deployment());
  if (!options.fuses_by_depth() || model.deployment().phase != Phase::training) return std::nullopt;
  std::vector<FusedWeight> weights;
  for (TensorId id = 0; id < model.graph().tensor_count(); ++id) {
    if (model.graph().tensor(id).kind != TensorKind::parameter) continue;
    const GridLayout layout = layout_at_rest(model, strategies, id);
    weights.push_back({id, layout.slice_elements(), is_mirrored(layout, model.devices())});
  }
  return fuse_as_mindspore(model.graph(), computations, weights, options);
}

Fusion regroup_by_depth(const TimeModel& model, std::span<const Strategy> strategies,
                        const Fusion& fusion) {
  const StepGraph& step = model.step();
  // The bytes that each operator reads stand in for MindSpore's cost of computation.
  std::vector<double> computations(model.graph().operators().size());
  std::vector<FusedWeight> weights;
  for (NodeId node = 0; node < step.nodes.size(); ++node) {
    const shardwright::NodeKind& kind = step.kind_of(node);
    const std::vector<Port>& ports = model.candidate_of(node, strategies[node]).ports;
    if (kind.role == NodeRole::parameter) {
      weights.push_back({step.nodes[node].subject, kind.operands[0].elements_in(ports[0].bytes),
                         fusion.groups[weights.size()] != 0});
    }
    for (std::size_t i = 0; i < kind.rule.inputs.size(); ++i) {
      computations[step.nodes[node].subject] += static_cast<double>(ports[i].bytes);
    }
  }
  Fusion regrouped =
      fuse_as_mindspore(model.graph(), computations, weights, option_values(model.deployment()));
  regrouped.exposure = exposure_of(regrouped.groups, model, strategies);
  return regrouped;
}

}  // namespace shardwright::mindspore
