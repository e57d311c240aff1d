#include "plan/time/describe_sharding.h"

#include <fmt/format.h>
#include <tbb/concurrent_unordered_map.h>
#include <tbb/parallel_for.h>

#include "base/lazy.h"
#include "cost/step/key_heads.h"
#include "plan/entries.h"
#include "shardwright/error.h"

namespace shardwright {
namespace {

// A layout, and the unmerged shape that it refers to.
struct Placement {
  Shape view;
  Layout layout;
};

// For a tensor inside a kernel, the view has one dimension for each factor.
Placement placement_by_factors(const Rule& rule, const Rule::Operand& operand,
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

class Describer {
 public:
  explicit Describer(const TimeModel& model)
      : model_(model),
        analysis_(model.analysis()),
        graph_(model.graph()),
        mesh_(model.deployment().mesh) {}

  // A kernel's rule, as one of its strategies has it.
  KernelRule rule_under(NodeId node, const Candidate& candidate, KernelRule composed) const {
    const NodeKind& kind = model_.step().kind_of(node);
    if (!shares_key_heads(kind, candidate.loops, mesh_)) return composed;
    return with_shared_key_heads(std::move(composed), kind.grouped_heads.value());
  }

  PlacedOperator member(const Kernel& kernel, const KernelRule& composed, std::size_t index,
                        const Candidate& candidate) const {
    const Operator& op = graph_.operators()[kernel.members[index]];
    const KernelRule::Member& factors = composed.members[index];
    const bool is_last = index + 1 == kernel.members.size();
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
    if (!is_last) placed.fused_into = analysis_.last_of(kernel).name;
    placed.is_recomputed = candidate.is_recomputed;
    return placed;
  }

  PlacedTensor held(NodeId node, const Candidate& candidate) const {
    const TensorId id = model_.step().nodes[node].subject;
    PlacedTensor placed = tensor(id, as_seen(id, candidate.ports[0].gradient));
    placed.is_recomputed = candidate.is_recomputed;
    return placed;
  }

  // Describes an operator that does not run. A Transpose shows the layout in which its tensor is
  // held. Folded constants are whole, and so is a mask that is never built.
  PlacedOperator idle(const Operator& op, std::span<const Strategy> strategies) const {
    return operation(op, [&](std::size_t, TensorId id) {
      const TensorId root = analysis_.dataflow.root_of(id);
      if (const std::optional<StepGraph::Place> place = model_.step().places[root]) {
        return as_seen(
            id,
            model_.candidates_of(place->node)[strategies[place->node]].ports[place->operand].value);
      }
      return inner_placement(id, strategies).value_or(as_seen(id, Layout()));
    });
  }

  std::optional<NodeId> kernel_of(OperatorId id) const { return analysis_.kernels.number_of(id); }

 private:
  Placement as_seen(TensorId id, const Layout& of_root) const {
    return {analysis_.views.of(id),
            from_root(of_root, analysis_.dataflow.alias_of(id).root_dimensions)};
  }

  // The placement of a tensor that is made and read inside a kernel, or of its transpose.
  std::optional<Placement> inner_placement(TensorId id,
                                           std::span<const Strategy> strategies) const {
    const Dataflow::Alias& alias = analysis_.dataflow.alias_of(id);
    const OperatorId producer = graph_.tensors()[alias.root].producer;
    const std::optional<NodeId> node = producer == kNoOperator ? std::nullopt : kernel_of(producer);
    if (!node) return std::nullopt;
    const Kernel& kernel = analysis_.kernels.all()[*node];
    const Candidate& chosen = model_.candidates_of(*node)[strategies[*node]];
    const KernelRule& composed = inner_rules_[*node].get(
        [&] { return rule_under(*node, chosen, analysis_.rule_of(kernel)); });
    const auto index = std::ranges::lower_bound(kernel.members, producer) - kernel.members.begin();
    const Rule::Operand& made =
        composed.members[index].outputs[alias.root - graph_.operators()[producer].outputs[0]];
    Rule::Operand seen = made;
    for (std::size_t i = 0; i < alias.root_dimensions.size(); ++i)
      seen[i] = made[alias.root_dimensions[i]];
    return placement_by_factors(composed.rule, seen, chosen.loops);
  }

  PlacedTensor tensor(TensorId id, const Placement& placement, Shape* pieces = nullptr) const {
    const Tensor& tensor = graph_.tensors()[id];
    const Layout& layout = placement.layout;
    PlacedTensor placed{
        tensor.name, tensor.shape, {}, {}, mesh_.names_of(layout.axes_of(Layout::kPartial))};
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
  PlacedOperator operation(
      const Operator& op,
      const std::function<Placement(std::size_t, TensorId)>& placement_of) const {
    PlacedOperator placed{op.name, op.type_name, {}, {}, {}};
    std::size_t operand = 0;
    for (const TensorId id : op.inputs) {
      placed.inputs.push_back(
          tensor(id, placement_of(operand++, id), &placed.strategy.emplace_back()));
    }
    for (const TensorId id : op.outputs)
      placed.outputs.push_back(tensor(id, placement_of(operand++, id)));
    return placed;
  }

  const TimeModel& model_;
  const Analysis& analysis_;
  const Graph& graph_;
  const Mesh& mesh_;
  // Cached, since a kernel may hold thousands of Transposes, and composing its rule visits them
  // all.
  mutable tbb::concurrent_unordered_map<NodeId, Lazy<KernelRule>> inner_rules_;
};

// The losses come after all of the input's operators.
auto& entry_of(auto& sharding, OperatorId id) {
  const std::size_t count = sharding.operators.size();
  return id < count ? sharding.operators[id] : sharding.losses[id - count];
}

auto& list_of(auto& sharding, const TimeModel& model, NodeId holder) {
  return model.step().kind_of(holder).role == NodeRole::parameter ? sharding.parameters
                                                                  : sharding.tensors;
}

Strategy recognise_kernel(const TimeModel& model, const Sharding& sharding, NodeId node) {
  const Describer describe(model);
  const Kernel& kernel = model.analysis().kernels.all()[node];
  const KernelRule composed = model.analysis().rule_of(kernel);
  const std::vector<Candidate>& candidates = model.candidates_of(node);
  const NodeKind& kind = model.step().kind_of(node);
  // The entry to blame is the one at which the likeliest candidate fails.
  std::size_t fewest_left = kernel.members.size();
  for (Strategy strategy = 0; strategy < candidates.size(); ++strategy) {
    std::size_t left = kernel.members.size();
    std::optional<KernelRule> sharing;
    if (shares_key_heads(kind, candidates[strategy].loops, model.deployment().mesh)) {
      sharing = describe.rule_under(node, candidates[strategy], composed);
    }
    while (left > 0 &&
           describe.member(kernel, sharing ? *sharing : composed, left - 1, candidates[strategy]) ==
               entry_of(sharding, kernel.members[left - 1])) {
      --left;
    }
    if (left == 0) return strategy;
    fewest_left = std::min(fewest_left, left);
  }
  throw InputError(entry_text(entry_of(sharding, kernel.members[fewest_left - 1])) +
                   " matches no strategy of the model");
}

}  // namespace

Sharding describe_sharding(const TimeModel& model, std::span<const Strategy> strategies) {
  const Describer describe(model);
  const auto chosen = [&](NodeId node) -> const Candidate& {
    return model.candidates_of(node)[strategies[node]];
  };
  const std::vector<Operator>& operators = model.graph().operators();
  Sharding sharding;
  sharding.losses.resize(std::ranges::count(operators, kCrossEntropy, &Operator::type_name));
  sharding.operators.resize(operators.size() - sharding.losses.size());
  tbb::parallel_for(OperatorId{0}, static_cast<OperatorId>(operators.size()), [&](OperatorId id) {
    const std::optional<NodeId> node = describe.kernel_of(id);
    if (!node) entry_of(sharding, id) = describe.idle(operators[id], strategies);
    if (!node || model.step().nodes[*node].subject != id) return;
    const Kernel& kernel = model.analysis().kernels.all()[*node];
    const KernelRule composed =
        describe.rule_under(*node, chosen(*node), model.analysis().rule_of(kernel));
    for (std::size_t i = 0; i < kernel.members.size(); ++i) {
      entry_of(sharding, kernel.members[i]) = describe.member(kernel, composed, i, chosen(*node));
    }
  });
  for (NodeId node = model.step().kernel_count; node < strategies.size(); ++node) {
    list_of(sharding, model, node).push_back(describe.held(node, chosen(node)));
  }
  return sharding;
}

std::vector<Strategy> recognise_sharding(const TimeModel& model, const Sharding& sharding) {
  const Describer describe(model);
  const std::vector<Operator>& operators = model.graph().operators();
  EntryReader reader;
  for (const Operator& op : operators) {
    reader.next(op.type_name == kCrossEntropy ? sharding.losses : sharding.operators, op.name);
  }
  std::vector<const PlacedTensor*> held;
  for (NodeId node = model.step().kernel_count; node < model.step().nodes.size(); ++node) {
    held.push_back(&reader.next(list_of(sharding, model, node), model.name_of(node)));
  }
  reader.expect_finished(sharding);

  std::vector<Strategy> strategies;
  for (NodeId node = 0; node < model.step().kernel_count; ++node) {
    strategies.push_back(recognise_kernel(model, sharding, node));
  }
  for (const PlacedTensor* entry : held) {
    const auto node = static_cast<NodeId>(strategies.size());
    strategies.push_back(
        find_strategy(*entry, model.candidates_of(node),
                      [&](const Candidate& one) { return describe.held(node, one) == *entry; }));
  }
  for (OperatorId id = 0; id < operators.size(); ++id) {
    const PlacedOperator& entry = entry_of(sharding, id);
    if (describe.kernel_of(id) || describe.idle(operators[id], strategies) == entry) continue;
    throw InputError(fmt::format("{} differs from how its input is held", entry_text(entry)));
  }
  return strategies;
}

}  // namespace shardwright
