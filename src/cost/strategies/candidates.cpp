#include "cost/strategies/candidates.h"

#include <boost/container/small_vector.hpp>

#include "cost/limits.h"
#include "cost/step/kernel_rule.h"
#include "cost/step/key_heads.h"
#include "cost/strategies/portable.h"
#include "cost/time/candidate_costs.h"

namespace shardwright {
namespace {

// A strategy of an operation is a layout of its loops: each axis splits one factor, or none.
using FactorLayout = Layout;

AxisSet axes_within(const FactorLayout& loops, std::span<const Rule::Operand> operands) {
  AxisSet axes = 0;
  for (const Rule::Operand& operand : operands) {
    for (const Rule::Dimension& dimension : operand) {
      for (const FactorId factor : dimension) axes |= axes_of_factor(loops, factor);
    }
  }
  return axes;
}

AxisSet used_axes(const FactorLayout& loops, const Mesh& mesh) {
  return mesh.axes_above_one() & ~loops.axes_of(Layout::kCopies);
}

// If a dimension would not be cut into contiguous pieces, this returns nothing. With
// `may_be_coarser` it leaves that dimension's minor parts whole instead.
std::optional<Layout> operand_layout(const Rule& rule, const Rule::Operand& operand,
                                     const FactorLayout& loops, const Mesh& mesh,
                                     bool may_be_coarser = false) {
  Layout layout;
  boost::container::small_vector<SplitPart, 4> parts;
  for (std::size_t dimension = 0; dimension < operand.size(); ++dimension) {
    parts.clear();
    for (const FactorId factor : operand[dimension]) {
      parts.push_back({rule.factors[factor].size, axes_of_factor(loops, factor)});
    }
    std::optional<AxisSet> axes = merge_parts({parts.data(), parts.size()}, mesh);
    for (auto minor = parts.rbegin(); !axes && may_be_coarser; ++minor) {
      minor->axes = 0;
      axes = merge_parts({parts.data(), parts.size()}, mesh);
    }
    if (!axes) return std::nullopt;
    layout = layout.with(*axes, static_cast<Layout::Role>(dimension));
  }
  return layout;
}

// An output that lacks a split factor is a partial sum over that factor's axes. So is the gradient
// of an input that lacks a split factor of the outputs or, in a fused kernel, any split factor.
std::optional<std::vector<Port>> operation_ports(const NodeKind& kind, const Rule& rule,
                                                 const FactorLayout& loops, const Mesh& mesh) {
  const AxisSet all_axes = used_axes(loops, mesh);
  const AxisSet output_axes = kind.is_fused ? all_axes : axes_within(loops, rule.outputs);
  std::vector<Port> ports;
  ports.reserve(kind.operands.size());
  for (const Operand& operand : kind.operands) {
    const bool is_input = ports.size() < rule.inputs.size();
    const Rule::Operand& factors =
        is_input ? rule.inputs[ports.size()] : rule.outputs[ports.size() - rule.inputs.size()];
    const std::optional<Layout> layout =
        operand_layout(rule, factors, loops, mesh, operand.may_be_coarser);
    if (!layout) return std::nullopt;
    const AxisSet lacking =
        (is_input ? output_axes : all_axes) & ~axes_within(loops, {&factors, 1});
    const bool is_combined = !is_input && kind.combines_results;
    const Layout partial = layout->with(is_combined ? 0 : lacking, Layout::kPartial);
    ports.push_back({is_input ? *layout : partial, is_input ? partial : *layout,
                     operand.bytes_of(piece_elements(operand.view, *layout, mesh))});
  }
  return ports;
}

// A view is exempt, since it costs nothing and should take its tensor in any layout.
bool uses_devices_fully(const NodeKind& kind, const FactorLayout& loops, const Mesh& mesh) {
  const AxisSet used = used_axes(loops, mesh);
  return used == mesh.axes_above_one() || (used == 0 && !kind.is_matmul) || kind.work == Work::none;
}

bool is_aligned(const NodeKind& kind, std::span<const double> extents, std::int64_t multiple) {
  return std::ranges::all_of(kind.aligned, [&](const Rule::Dimension& dimension) {
    std::int64_t size = 1;
    for (const FactorId factor : dimension) size *= static_cast<std::int64_t>(extents[factor]);
    return size % multiple == 0;
  });
}

class OperationLister {
 public:
  OperationLister(const NodeKind& kind, const Deployment& deployment)
      : kind_(kind), mesh_(deployment.mesh), options_(deployment.switches) {}

  std::vector<Candidate> run() {
    Shape splittable_sizes;
    for (const Rule::Factor& factor : kind_.rule.factors) {
      splittable_sizes.push_back(factor.is_splittable ? factor.size : 1);
    }
    if (const std::optional<GroupedHeads>& heads = kind_.grouped_heads) {
      sharing_rule_ = with_shared_key_heads(kind_.rule, *heads);
      splittable_sizes[heads->key_heads] = sharing_rule_.factors[heads->key_heads].size;
    }
    const std::vector<FactorLayout> layouts =
        all_layouts(splittable_sizes, mesh_, false, kMostCandidates);
    expect_few_candidates(layouts.size(), kind_.operands.back().view, mesh_);
    candidates_.reserve(layouts.size());
    for (const FactorLayout& loops : layouts) add(loops);
    return std::move(candidates_);
  }

 private:
  bool cuts_query_heads_evenly(const FactorLayout& loops) const {
    const auto [key_heads, group] = kind_.grouped_heads.value();
    const std::int64_t pieces = mesh_.size_of(axes_of_factor(loops, key_heads));
    return axes_of_factor(loops, group) == 0 && sharing_rule_.factors[key_heads].size % pieces == 0;
  }

  void add(const FactorLayout& loops) {
    if (options_.fully_uses_devices && !uses_devices_fully(kind_, loops, mesh_)) return;
    const bool shares = shares_key_heads(kind_, loops, mesh_);
    if (shares && !cuts_query_heads_evenly(loops)) return;
    std::optional<std::vector<Port>> ports =
        operation_ports(kind_, shares ? sharing_rule_ : kind_.rule, loops, mesh_);
    if (!ports) return;
    if (!kind_.aligned.empty() &&
        !is_aligned(kind_, extents_of(kind_, loops, mesh_), options_.slice_alignment)) {
      return;
    }
    Candidate candidate{std::move(*ports)};
    candidate.loops = loops;
    if (!kind_.experts) return candidates_.push_back(std::move(candidate));
    const Rule::Operand tokens{kind_.experts->tokens};
    const AxisSet token_axes = axes_within(loops, {&tokens, 1});
    for (AxisSet axes = 0; axes <= token_axes; ++axes) {
      if ((axes & ~token_axes) == 0 && mesh_.size_of(axes) <= kind_.experts->count)
        add_experts(candidate, axes);
    }
  }

  void add_experts(Candidate candidate, AxisSet axes) {
    const Experts& experts = *kind_.experts;
    candidate.expert_axes = axes;
    for (const std::uint32_t input : experts.stacked_inputs) {
      Port& port = candidate.ports[input];
      const Operand& weights = kind_.operands[input];
      port = {port.value.with(axes, 0), port.gradient.with(axes, 0)};
      port.bytes = weights.bytes_of(piece_elements(weights.view, port.value, mesh_));
    }
    candidates_.push_back(std::move(candidate));
  }

  const NodeKind& kind_;
  const Mesh& mesh_;
  const StrategySwitches& options_;
  Rule sharing_rule_;  // For the strategies that share key heads.
  std::vector<Candidate> candidates_;
};

// Keeps the strategies that produce each pinned result in its pinned layout, if there are any.
void bind_to_pinned_results(const NodeKind& kind, std::vector<Candidate>& candidates) {
  for (std::size_t i = kind.rule.inputs.size(); i < kind.operands.size(); ++i) {
    const auto differs = [&](const Candidate& candidate) {
      return std::ranges::count(kind.operands[i].pinned, candidate.ports[i].value.reduced()) == 0;
    };
    if (!std::ranges::all_of(candidates, differs)) std::erase_if(candidates, differs);
  }
}

std::optional<Layout> layout_of_pinned(const NodeKind& kind, const InnerPin& pin,
                                       const FactorLayout& loops, const Mesh& mesh) {
  if (!shares_key_heads(kind, loops, mesh))
    return operand_layout(kind.rule, pin.factors, loops, mesh);
  const GroupedHeads& heads = kind.grouped_heads.value();
  return operand_layout(with_shared_key_heads(kind.rule, heads),
                        with_shared_key_heads(pin.factors, kind.rule, heads), loops, mesh);
}

void keep_inner_pins(const NodeKind& kind, const Mesh& mesh, std::vector<Candidate>& candidates) {
  for (const InnerPin& pin : kind.inner_pins) {
    std::erase_if(candidates, [&](const Candidate& candidate) {
      const auto layout = layout_of_pinned(kind, pin, candidate.loops, mesh);
      return !layout || std::ranges::count(pin.layouts, *layout) == 0;
    });
  }
}

// If the gradient stays a partial sum here, the readers can add theirs locally and reduce only
// once. A waypoint must be able to pass on whatever gradient its reader sends.
bool may_hold_partial_sums(const NodeKind& holder) {
  return holder.is_trained_weight() || holder.gradient_count > 1 ||
         (holder.is_waypoint && holder.gradient_count > 0);
}

std::vector<Candidate> holder_candidates(const NodeKind& kind, const Mesh& mesh) {
  const Operand& operand = kind.operands.front();
  const std::vector<Layout> gradients =
      all_layouts(operand.view, mesh, may_hold_partial_sums(kind), kMostCandidates);
  expect_few_candidates(gradients.size(), operand.view, mesh);

  std::vector<Candidate> candidates;
  candidates.reserve(gradients.size());
  for (const Layout& gradient : gradients) {
    if (!operand.pinned.empty() && std::ranges::count(operand.pinned, gradient.reduced()) == 0)
      continue;
    const Bytes bytes = operand.bytes_of(piece_elements(operand.view, gradient, mesh));
    candidates.push_back({{{gradient.reduced(), gradient, bytes}}});
  }
  return candidates;
}

}  // namespace

std::vector<Candidate> list_candidates(const NodeKind& kind, const Network& network,
                                       const Deployment& deployment) {
  std::vector<Candidate> candidates = kind.role == NodeRole::operation
                                          ? OperationLister(kind, deployment).run()
                                          : holder_candidates(kind, network.mesh());
  if (deployment.rules().pins_bind_producers && kind.role == NodeRole::operation) {
    bind_to_pinned_results(kind, candidates);
  }
  if (deployment.is_portable) keep_portable(kind, network.mesh(), candidates);
  keep_inner_pins(kind, network.mesh(), candidates);
  const std::size_t count = candidates.size();
  for (std::size_t i = 0; kind.can_recompute && i < count; ++i) {
    if (deployment.recompute == Recompute::by_layer) candidates.push_back(Candidate(candidates[i]));
    (deployment.recompute == Recompute::by_layer ? candidates.back() : candidates[i])
        .is_recomputed = true;
  }
  for (Candidate& candidate : candidates) price_candidate(kind, network, deployment, candidate);
  return candidates;
}

std::vector<double> extents_of(const NodeKind& kind, const Layout& loops, const Mesh& mesh) {
  std::vector<double> extents;
  extents.reserve(kind.rule.factors.size());
  for (FactorId factor = 0; factor < kind.rule.factors.size(); ++factor) {
    const std::int64_t pieces = mesh.size_of(axes_of_factor(loops, factor));
    const std::int64_t longest = (kind.rule.factors[factor].size + pieces - 1) / pieces;
    extents.push_back(static_cast<double>(longest));
  }
  if (shares_key_heads(kind, loops, mesh)) {
    const auto [key_heads, group] = kind.grouped_heads.value();
    const std::int64_t own_heads =
        kind.rule.size_of({key_heads, group}) / mesh.size_of(axes_of_factor(loops, key_heads));
    extents[key_heads] = static_cast<double>(own_heads);
    extents[group] = 1;
  }
  return extents;
}

NodeKind without_costs(NodeKind kind) {
  kind.launch_count = 0;
  kind.is_in_layer = false;
  kind.gradient_count = kind.role != NodeRole::operation && may_hold_partial_sums(kind) ? 2 : 0;
  for (Operand& operand : kind.operands) {
    operand = {.view = std::move(operand.view),
               .is_weight = operand.is_weight,
               .pinned = std::move(operand.pinned),
               .part_counts = std::move(operand.part_counts),
               .may_be_coarser = operand.may_be_coarser};
  }
  kind.arithmetic = {.products = std::move(kind.arithmetic.products)};
  return kind;
}

}  // namespace shardwright
