#include "plan/time/describer.h"

#include "cost/step/key_heads.h"

namespace shardwright {

Describer::Describer(const TimeModel& model)
    : model_(model),
      analysis_(model.analysis()),
      graph_(model.graph()),
      mesh_(model.deployment().mesh) {}

// For a tensor inside a kernel, the view has one dimension for each factor.
Describer::Placement Describer::placement_by_factors(const Rule& rule, const Rule::Operand& operand,
                                                     const Layout& loops) {
  Placement placement;
  for (const Rule::Dimension& dimension : operand) {
    if (dimension.empty()) placement.view.push_back(1);
    for (const FactorId factor : dimension) {
      placement.layout = placement.layout.with(loops.axes_of(static_cast<Layout::Role>(factor)),
                                               static_cast<Layout::Role>(placement.view.size()));
      placement.view.push_back(rule.factors[factor].size);
    }
  }
  return placement;
}

const KernelRule& Describer::rule_under(NodeId kernel, const Candidate& candidate) {
  const NodeKind& kind = model_.step().kind_of(kernel);
  const bool shares = shares_key_heads(kind, candidate.loops, mesh_);
  const auto [entry, is_new] = rules_.try_emplace({kernel, shares});
  KernelRule& rule = entry->second;
  if (is_new) rule = analysis_.rule_of(analysis_.kernels[kernel]);
  if (is_new && shares) rule = with_shared_key_heads(std::move(rule), kind.grouped_heads.value());
  return rule;
}

PlacedOperator Describer::member(NodeId kernel, std::size_t index, const Candidate& candidate) {
  const PackedList::Slice members = analysis_.kernels[kernel].members;
  const KernelRule& composed = rule_under(kernel, candidate);
  const Operator& op = graph_.operators()[members[index]];
  const KernelRule::Member& factors = composed.members[index];
  const bool is_last = index + 1 == members.size();
  PlacedOperator placed = operation(op, [&](std::size_t operand, TensorId id) {
    const bool is_input = operand < op.inputs.size();
    const std::size_t output = operand - op.inputs.size();
    if (is_input ? factors.kernel_inputs[operand].has_value() : is_last) {
      const std::size_t port =
          is_input ? *factors.kernel_inputs[operand] : composed.rule.inputs.size() + output;
      return as_seen(id, candidate.ports[port].value);
    }
    return placement_by_factors(composed.rule,
                                is_input ? factors.inputs[operand] : factors.outputs[output],
                                candidate.loops);
  });
  if (!is_last) placed.fused_into = graph_.name_of(graph_.operators()[members.back()]);
  placed.is_recomputed = candidate.is_recomputed;
  return placed;
}

PlacedTensor Describer::held(NodeId node, const Candidate& candidate) const {
  const TensorId id = model_.step().nodes[node].subject;
  PlacedTensor placed = tensor(id, as_seen(id, candidate.ports[0].gradient));
  placed.is_recomputed = candidate.is_recomputed;
  return placed;
}

PlacedOperator Describer::idle(const Operator& op, std::span<const Strategy> strategies) {
  return operation(op, [&](std::size_t, TensorId id) {
    const TensorId root = analysis_.dataflow.root_of(id);
    if (const std::optional<StepGraph::Place> place = model_.step().places[root]) {
      return as_seen(
          id,
          model_.candidate_of(place->node, strategies[place->node]).ports[place->operand].value);
    }
    return inner_placement(id, strategies).value_or(as_seen(id, Layout()));
  });
}

PlacedOperator Describer::operator_in(OperatorId id, std::span<const Strategy> strategies) {
  const std::optional<NodeId> kernel = analysis_.kernels.number_of(id);
  if (!kernel) return idle(graph_.operators()[id], strategies);
  const PackedList::Slice members = analysis_.kernels[*kernel].members;
  return member(*kernel, std::ranges::lower_bound(members, id) - members.begin(),
                model_.candidate_of(*kernel, strategies[*kernel]));
}

Describer::Placement Describer::as_seen(TensorId id, const Layout& of_root) const {
  return {analysis_.views.of(id),
          from_root(of_root, analysis_.dataflow.alias_of(id).root_dimensions)};
}

// The placement of a tensor that is made and read inside a kernel, or of its transpose.
std::optional<Describer::Placement> Describer::inner_placement(
    TensorId id, std::span<const Strategy> strategies) {
  const Dataflow::Alias alias = analysis_.dataflow.alias_of(id);
  const OperatorId producer = graph_.producer_of(alias.root);
  const std::optional<NodeId> node =
      producer == kNoOperator ? std::nullopt : analysis_.kernels.number_of(producer);
  if (!node) return std::nullopt;
  const Kernel& kernel = analysis_.kernels[*node];
  const Candidate& chosen = model_.candidate_of(*node, strategies[*node]);
  const KernelRule& composed = rule_under(*node, chosen);
  const auto index = std::ranges::lower_bound(kernel.members, producer) - kernel.members.begin();
  const Rule::Operand& made =
      composed.members[index].outputs[alias.root - graph_.operators()[producer].outputs[0]];
  Rule::Operand seen = made;
  for (std::size_t i = 0; i < alias.root_dimensions.size(); ++i)
    seen[i] = made[alias.root_dimensions[i]];
  return placement_by_factors(composed.rule, seen, chosen.loops);
}

PlacedTensor Describer::tensor(TensorId id, const Placement& placement, Shape* pieces) const {
  const Tensor& tensor = graph_.tensor(id);
  const Layout& layout = placement.layout;
  PlacedTensor placed{
      graph_.name_of(id), tensor.shape, {}, {}, mesh_.names_of(layout.axes_of(Layout::kPartial))};
  for (const auto& parts : parts_by_dimension(tensor.shape, placement.view, layout)) {
    if (!merge_parts(parts, mesh_)) placed.view = placement.view;
    AxisSet axes = 0;
    for (const SplitPart& part : parts) axes |= part.axes;
    placed.layout.push_back(mesh_.names_of(axes));
    if (pieces != nullptr) pieces->push_back(mesh_.size_of(axes));
  }
  if (placed.view) placed.layout = axis_names(layout, placement.view.size(), mesh_);
  return placed;
}

// `placement_of(operand, tensor)` counts the inputs and then the outputs.
PlacedOperator Describer::operation(
    const Operator& op, const std::function<Placement(std::size_t, TensorId)>& placement_of) const {
  PlacedOperator placed{graph_.name_of(op), std::string(op.type_name), {}, {}, {}};
  std::size_t operand = 0;
  for (const TensorId id : op.inputs) {
    placed.inputs.push_back(
        tensor(id, placement_of(operand++, id), &placed.strategy.emplace_back()));
  }
  for (const TensorId id : op.outputs)
    placed.outputs.push_back(tensor(id, placement_of(operand++, id)));
  return placed;
}

PackedList holders_of(const StepGraph& step, NodeRole role) {
  PackedList holders;
  for (NodeId node = step.kernel_count; node < step.nodes.size(); ++node) {
    if (step.kind_of(node).role == role) holders.push_back(node);
  }
  return holders;
}

std::size_t count_operators_before_losses(const Graph& graph) {
  const OperatorList& operators = graph.operators();
  std::size_t count = operators.size();
  while (count > 0 && operators[count - 1].type_name == kCrossEntropy) --count;
  return count;
}

}  // namespace shardwright
