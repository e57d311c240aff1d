#include "plan/time/gradient_groups.h"

#include <numeric>

#include "cost/time/overlap.h"
#include "mindspore/deployment.h"
#include "mindspore/fusion/by_depth.h"
#include "mindspore/plan/sharding.h"

namespace shardwright {
namespace {

constexpr double kBucketBytes = 25 << 20;  // PyTorch's default.

// Listed in the order of the graph's tensors, as a plan's parameters are.
struct Weight {
  TensorId tensor = 0;
  std::int64_t slice_elements = 0;
  bool is_reduced = false;
};

DepthGraph depth_graph(const Graph& graph, std::span<const double> computations,
                       std::span<const Weight> weights) {
  DepthGraph depths{{}, {}, static_cast<std::uint32_t>(weights.size())};
  for (const Operator& op : graph.operators()) {
    DepthGraph::Node node{{}, computations[depths.nodes.size()], {}};
    for (const TensorId id : op.inputs) {
      const Tensor& input = graph.tensors()[id];
      if (input.kind == TensorKind::result) node.inputs.push_back(input.producer);
      if (input.kind != TensorKind::parameter) continue;
      const auto weight = std::ranges::lower_bound(weights, id, {}, &Weight::tensor);
      node.weights.push_back(
          {static_cast<std::uint32_t>(weight - weights.begin()), weight->slice_elements});
    }
    depths.nodes.push_back(std::move(node));
  }
  for (const TensorId id : graph.outputs()) {
    const Tensor& output = graph.tensors()[id];
    if (output.kind == TensorKind::result) depths.outputs.push_back(output.producer);
  }
  return depths;
}

Fusion fuse_as_mindspore(const Graph& graph, std::span<const double> computations,
                         std::span<const Weight> weights, const OptionValues& options) {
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

// The backward pass under the time model, with the weights' reductions left to run beside it.
class BackwardPass {
 public:
  BackwardPass(const TimeModel& model, std::span<const Strategy> strategies, const Routing& routing)
      : model_(model), step_(model.step()), strategies_(strategies), routing_(routing) {
    time_operations();
    collect_reductions();
  }

  double end_seconds() const { return end_seconds_; }
  const std::vector<Weight>& weights() const { return weights_; }
  // In the order in which they are ready, and the weight of each.
  const std::vector<GradientReduction>& reductions() const { return reductions_; }
  const std::vector<std::size_t>& owners() const { return owners_; }

  // The bytes that each operator reads stand in for MindSpore's computation.
  std::vector<double> computations() const {
    std::vector<double> bytes(model_.graph().operators().size());
    for (NodeId node = 0; node < step_.kernel_count; ++node) {
      for (std::size_t i = 0; i < step_.kind_of(node).rule.inputs.size(); ++i) {
        bytes[step_.nodes[node].subject] += static_cast<double>(chosen(node).ports[i].bytes);
      }
    }
    return bytes;
  }

 private:
  bool is(NodeId node, NodeRole role) const { return step_.kind_of(node).role == role; }
  const Candidate& chosen(NodeId node) const {
    return model_.candidates_of(node)[strategies_[node]];
  }

  // An operation waits for the gradients of its outputs to be moved and added up.
  void time_operations() {
    finish_seconds_.resize(step_.nodes.size());
    for (EdgeId id = 0; id < step_.edges.size(); ++id) {
      const StepGraph::Link& edge = step_.edges[id];
      if (is(edge.source, NodeRole::parameter)) continue;
      const bool is_from_operation = is(edge.source, NodeRole::operation);
      double& seconds = finish_seconds_[is_from_operation ? edge.source : edge.reader];
      for (const PlannedStep& move : routing_.of(id).gradient) seconds += move.seconds;
      if (is(edge.reader, NodeRole::tensor)) seconds += chosen(edge.reader).pass.backward;
    }
    for (auto node = static_cast<NodeId>(step_.nodes.size()); node-- > 0;) {
      if (!is(node, NodeRole::operation)) continue;
      end_seconds_ += finish_seconds_[node] + chosen(node).pass.backward +
                      (chosen(node).is_recomputed ? chosen(node).pass.forward : 0);
      finish_seconds_[node] = end_seconds_;
    }
  }

  void collect_reductions() {
    std::map<NodeId, GradientReduction> by_holder;
    for (EdgeId id = 0; id < step_.edges.size(); ++id) {
      const StepGraph::Link& edge = step_.edges[id];
      if (!is(edge.source, NodeRole::parameter)) continue;
      GradientReduction& reduction = by_holder[edge.source];
      reduction.ready_seconds = std::max(reduction.ready_seconds, finish_seconds_[edge.reader]);
      for (const PlannedStep& move : routing_.of(id).gradient) add(move.transfer, reduction);
    }
    std::multimap<double, std::pair<std::size_t, GradientReduction>> by_readiness;
    for (NodeId node = 0; node < step_.nodes.size(); ++node) {
      if (!is(node, NodeRole::parameter)) continue;
      GradientReduction reduction = std::move(by_holder[node]);
      // The all-gather of the updated weight comes after the optimizer.
      for (const Transfer& transfer : chosen(node).transfers) {
        if (transfer.collective != Collective::all_gather) add(transfer, reduction);
      }
      const bool is_reduced = !reduction.transfers.empty();
      if (is_reduced) by_readiness.insert({reduction.ready_seconds, {weights_.size(), reduction}});
      weights_.push_back(
          {step_.nodes[node].subject,
           chosen(node).ports[0].bytes / step_.kind_of(node).operands[0].element_bytes,
           is_reduced});
    }
    for (auto& entry : by_readiness) {
      owners_.push_back(entry.second.first);
      reductions_.push_back(std::move(entry.second.second));
    }
  }

  static void add(const Transfer& transfer, GradientReduction& reduction) {
    if (transfer.collective == Collective::local) return;
    reduction.transfers.push_back(transfer);
    reduction.bytes = std::max(reduction.bytes, transfer.bytes);
  }

  const TimeModel& model_;
  const StepGraph& step_;
  std::span<const Strategy> strategies_;
  const Routing& routing_;
  std::vector<double> finish_seconds_;  // Of each operation, from the start of the pass.
  double end_seconds_ = 0;
  std::vector<Weight> weights_;
  std::vector<GradientReduction> reductions_;
  std::vector<std::size_t> owners_;
};

}  // namespace

std::optional<Fusion> group_gradients(const TimeModel& model, std::span<const Strategy> strategies,
                                      const Routing& routing) {
  const BackwardPass pass(model, strategies, routing);
  const std::vector<GradientReduction>& reductions = pass.reductions();
  if (reductions.empty()) return std::nullopt;
  const OptionValues options = option_values(model.deployment());
  Fusion fusion{0, std::vector<std::int64_t>(pass.weights().size()), {}};
  std::vector<std::int64_t> groups;  // In the order of the reductions.
  if (options.fuses_by_depth()) {
    fusion = fuse_as_mindspore(model.graph(), pass.computations(), pass.weights(), options);
    for (const std::size_t owner : pass.owners()) groups.push_back(fusion.groups[owner]);
  } else {
    groups = best_groups(reductions, pass.end_seconds(), model.network());
    for (std::size_t i = 0; i < groups.size(); ++i) fusion.groups[pass.owners()[i]] = groups[i];
  }
  const auto exposed = [&](const std::vector<std::int64_t>& grouping) {
    return exposed_seconds(reductions, grouping, pass.end_seconds(), model.network());
  };
  fusion.exposure = {exposed(groups), exposed(std::vector<std::int64_t>(groups.size())),
                     exposed(bucket_groups(reductions, kBucketBytes))};
  return fusion;
}

std::optional<Fusion> group_gradients(const mindspore::Model& model,
                                      std::span<const Strategy> strategies,
                                      std::span<const double> computations) {
  const OptionValues options = option_values(model.deployment());
  if (!options.fuses_by_depth() || model.deployment().phase != Phase::training) return std::nullopt;
  std::vector<Weight> weights;
  for (TensorId id = 0; id < model.graph().tensors().size(); ++id) {
    if (model.graph().tensors()[id].kind != TensorKind::parameter) continue;
    const GridLayout layout = layout_at_rest(model, strategies, id);
    weights.push_back(
        {id, layout.slice_elements(), mindspore::is_mirrored(layout, model.devices())});
  }
  return fuse_as_mindspore(model.graph(), computations, weights, options);
}

}  // namespace shardwright
