#include "cost/strategies/candidates.h"

#include <cmath>

#include "cost/limits.h"
#include "cost/step/kernel_rule.h"
#include "cost/strategies/portable.h"
#include "cost/time/roofline.h"

namespace shardwright {
namespace {

// A strategy of an operation is a layout of its loops: each axis splits one factor, or none.
using FactorLayout = Layout;

AxisSet axes_of_factor(const FactorLayout& loops, FactorId factor) {
  return loops.axes_of(static_cast<Layout::Role>(factor));
}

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
  std::vector<SplitPart> parts;
  for (std::size_t dimension = 0; dimension < operand.size(); ++dimension) {
    parts.clear();
    for (const FactorId factor : operand[dimension]) {
      parts.push_back({rule.factors[factor].size, axes_of_factor(loops, factor)});
    }
    std::optional<AxisSet> axes = merge_parts(parts, mesh);
    for (auto minor = parts.rbegin(); !axes && may_be_coarser; ++minor) {
      minor->axes = 0;
      axes = merge_parts(parts, mesh);
    }
    if (!axes) return std::nullopt;
    layout = layout.with(*axes, static_cast<Layout::Role>(dimension));
  }
  return layout;
}

// An output that lacks a split factor is a partial sum over that factor's axes. So is the gradient
// of an input that lacks a split factor of the outputs or, in a fused kernel, any split factor.
std::optional<std::vector<Port>> operation_ports(const NodeKind& kind, const FactorLayout& loops,
                                                 const Mesh& mesh) {
  const Rule& rule = kind.rule;
  const AxisSet all_axes = used_axes(loops, mesh);
  const AxisSet output_axes = kind.is_fused ? all_axes : axes_within(loops, rule.outputs);
  std::vector<Port> ports;
  for (const Operand& operand : kind.operands) {
    const bool is_input = ports.size() < rule.inputs.size();
    const Rule::Operand& factors =
        is_input ? rule.inputs[ports.size()] : rule.outputs[ports.size() - rule.inputs.size()];
    const std::optional<Layout> layout =
        operand_layout(rule, factors, loops, mesh, operand.may_be_coarser);
    if (!layout) return std::nullopt;
    const AxisSet lacking =
        (is_input ? output_axes : all_axes) & ~axes_within(loops, {&factors, 1});
    const Layout partial = layout->with(lacking, Layout::kPartial);
    ports.push_back({is_input ? *layout : partial, is_input ? partial : *layout,
                     piece_elements(operand.view, *layout, mesh) * operand.element_bytes});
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
  OperationLister(const NodeKind& kind, const Network& network, const Deployment& deployment)
      : kind_(kind),
        network_(network),
        mesh_(network.mesh()),
        options_(deployment.switches),
        is_portable_(deployment.is_portable) {}

  std::vector<Candidate> run() {
    Shape splittable_sizes;
    for (const Rule::Factor& factor : kind_.rule.factors) {
      splittable_sizes.push_back(factor.is_splittable ? factor.size : 1);
    }
    const std::vector<FactorLayout> layouts =
        all_layouts(splittable_sizes, mesh_, false, kMostCandidates);
    expect_few_candidates(layouts.size(), kind_.operands.back().view, mesh_);
    for (const FactorLayout& loops : layouts) add(loops);
    return std::move(candidates_);
  }

 private:
  void add(const FactorLayout& loops) {
    if (options_.fully_uses_devices && !uses_devices_fully(kind_, loops, mesh_)) return;
    std::optional<std::vector<Port>> ports = operation_ports(kind_, loops, mesh_);
    if (!ports) return;
    extents_.clear();
    for (FactorId factor = 0; factor < kind_.rule.factors.size(); ++factor) {
      const std::int64_t pieces = mesh_.size_of(axes_of_factor(loops, factor));
      const std::int64_t longest = (kind_.rule.factors[factor].size + pieces - 1) / pieces;
      extents_.push_back(static_cast<double>(longest));
    }
    if (!is_aligned(kind_, extents_, options_.slice_alignment)) return;
    Candidate candidate{std::move(*ports)};
    candidate.loops = loops;
    if (!kind_.experts) return add_priced(std::move(candidate), load_of_attention(loops));
    const Rule::Operand tokens{kind_.experts->tokens};
    const AxisSet token_axes = axes_within(loops, {&tokens, 1});
    for (AxisSet axes = 0; axes <= token_axes; ++axes) {
      if ((axes & ~token_axes) == 0 && mesh_.size_of(axes) <= kind_.experts->count)
        add_experts(candidate, axes);
    }
  }

  // Portable plans split the queries into contiguous pieces. These run under an explicit mask, so
  // causal attention skips none of its work.
  double load_of_attention(const FactorLayout& loops) const {
    for (FactorId factor = 0; is_portable_ && factor < kind_.marks.size(); ++factor) {
      const bool is_split_sequence =
          (kind_.marks[factor] & Batching::kSequence) != 0 && axes_of_factor(loops, factor) != 0;
      if (is_split_sequence) return 1 / kind_.arithmetic.unmasked_share;
    }
    return 1;
  }

  // Every device's tokens are assumed to be spread evenly over the experts.
  void add_experts(Candidate candidate, AxisSet axes) {
    const Experts& experts = *kind_.experts;
    candidate.expert_axes = axes;
    for (const std::uint32_t input : experts.stacked_inputs) {
      Port& port = candidate.ports[input];
      const Operand& weights = kind_.operands[input];
      port = {port.value.with(axes, 0), port.gradient.with(axes, 0)};
      port.bytes = piece_elements(weights.view, port.value, mesh_) * weights.element_bytes;
    }
    const std::int64_t groups = mesh_.size_of(axes);
    const std::int64_t most_experts = (experts.count + groups - 1) / groups;
    const double load =
        static_cast<double>(most_experts * groups) / static_cast<double>(experts.count);
    const auto bytes_of = [&](const Rule::Dimension& loops) {
      return load * iterations_of(loops, extents_) * kind_.arithmetic.element_bytes;
    };
    for (const Rule::Dimension& loops : experts.activations) {
      candidate.expert_bytes += static_cast<Bytes>(std::ceil(bytes_of(loops)));
    }
    if (axes != 0) {
      candidate.transfers = {
          {Collective::all_to_all, axes, bytes_of(experts.activations.front())},
          {Collective::all_to_all, axes, bytes_of(factors_of(kind_.rule.outputs))}};
    }
    add_priced(std::move(candidate), load);
  }

  void add_priced(Candidate candidate, double load) {
    candidate.pass = operation_seconds(kind_, extents_, load, candidate, network_.cluster());
    candidates_.push_back(std::move(candidate));
  }

  const NodeKind& kind_;
  const Network& network_;
  const Mesh& mesh_;
  const StrategySwitches& options_;
  bool is_portable_;
  std::vector<double> extents_;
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

void keep_inner_pins(const NodeKind& kind, const Mesh& mesh, std::vector<Candidate>& candidates) {
  for (const InnerPin& pin : kind.inner_pins) {
    std::erase_if(candidates, [&](const Candidate& candidate) {
      const auto layout = operand_layout(kind.rule, pin.factors, candidate.loops, mesh);
      return !layout || std::ranges::count(pin.layouts, *layout) == 0;
    });
  }
}

void add_optimizer(const Operand& weight, const Network& network, const Training& training,
                   Candidate& candidate) {
  const Port& port = candidate.ports.front();
  const AxisSet state_axes = port.gradient.axes_of(Layout::kPartial);
  const std::int64_t shards = network.mesh().size_of(state_axes);
  const std::int64_t elements = port.bytes / weight.element_bytes;
  const std::int64_t own_elements = (elements + shards - 1) / shards;
  const int gradient_bytes = training.gradient_bytes(weight.element_bytes);
  candidate.gradient_bytes = elements * gradient_bytes;
  candidate.optimizer_bytes = own_elements * training.state_bytes(weight.element_bytes);
  // The update reads and writes the state, reads the gradient and writes the weight.
  const Bytes touched =
      2 * candidate.optimizer_bytes + own_elements * (weight.element_bytes + gradient_bytes);
  candidate.compute_seconds = streaming_seconds(static_cast<double>(touched), network.cluster());
  if (state_axes == 0) return;
  candidate.transfers = {
      {Collective::reduce_scatter, state_axes, static_cast<double>(candidate.gradient_bytes)},
      {Collective::all_gather, state_axes, static_cast<double>(port.bytes)}};
}

bool is_trained(const NodeKind& holder) {
  return holder.role == NodeRole::parameter && holder.operands.front().has_gradient;
}

// If the gradient stays a partial sum here, the readers can add theirs locally and reduce only
// once. A waypoint must be able to pass on whatever gradient its reader sends.
bool may_hold_partial_sums(const NodeKind& holder) {
  return is_trained(holder) || holder.gradient_count > 1 ||
         (holder.is_waypoint && holder.gradient_count > 0);
}

std::vector<Candidate> holder_candidates(const NodeKind& kind, const Network& network,
                                         const Training& training) {
  const Mesh& mesh = network.mesh();
  const Operand& operand = kind.operands.front();
  const std::vector<Layout> gradients =
      all_layouts(operand.view, mesh, may_hold_partial_sums(kind), kMostCandidates);
  expect_few_candidates(gradients.size(), operand.view, mesh);

  std::vector<Candidate> candidates;
  for (const Layout& gradient : gradients) {
    if (!operand.pinned.empty() && std::ranges::count(operand.pinned, gradient.reduced()) == 0)
      continue;
    const Bytes bytes = piece_elements(operand.view, gradient, mesh) * operand.element_bytes;
    const auto additions = static_cast<double>(std::max<std::size_t>(kind.gradient_count, 1) - 1);
    Candidate candidate{{{gradient.reduced(), gradient, bytes}}};
    candidate.pass.backward =
        streaming_seconds(3 * additions * static_cast<double>(bytes), network.cluster());
    if (is_trained(kind)) add_optimizer(operand, network, training, candidate);
    candidates.push_back(std::move(candidate));
  }
  return candidates;
}

Totals totals_of(const NodeKind& kind, const Network& network, const Candidate& candidate) {
  double traffic = 0;
  for (const Transfer& transfer : candidate.transfers) traffic += network.seconds(transfer);
  if (kind.role != NodeRole::operation) {
    const double share = network.cluster().exposed_share;
    return {.backward = candidate.pass.backward,
            .update = candidate.compute_seconds + share * traffic,
            .step_traffic = std::max(1 - share, 0.0) * traffic};
  }
  const double replays = candidate.is_recomputed ? 1 : 0;
  const double backward_traffic =
      (replays + (kind.arithmetic.backward_passes > 0 ? 1 : 0)) * traffic;
  // A recomputed layer's activations are gone after its backward pass, so nothing can be put off.
  const double weight_gradient =
      candidate.is_recomputed ? 0 : weight_gradient_share(kind) * candidate.pass.backward;
  return {.forward = candidate.pass.forward + traffic,
          .backward = candidate.pass.backward - weight_gradient + replays * candidate.pass.forward +
                      backward_traffic,
          .weight_gradient = weight_gradient,
          .forward_traffic = traffic,
          .backward_traffic = backward_traffic};
}

// A weight's transfers run once a step and overlap with compute. An operation's transfers run in
// every pass and block it.
void add_up_step(const NodeKind& kind, const Network& network, std::int64_t micro_batches,
                 Candidate& candidate) {
  candidate.totals = totals_of(kind, network, candidate);
  const int forward_passes = candidate.is_recomputed ? 2 : 1;
  candidate.compute_seconds += static_cast<double>(micro_batches) *
                               (forward_passes * candidate.pass.forward + candidate.pass.backward);
  double share = network.cluster().exposed_share;
  if (kind.role == NodeRole::operation) {
    candidate.transfer_count =
        micro_batches * (forward_passes + (kind.arithmetic.backward_passes > 0 ? 1 : 0));
    share = static_cast<double>(candidate.transfer_count);
  }
  for (const Transfer& transfer : candidate.transfers)
    candidate.communication_seconds += share * network.seconds(transfer);
}

}  // namespace

std::vector<Candidate> list_candidates(const NodeKind& kind, const Network& network,
                                       const Deployment& deployment) {
  std::vector<Candidate> candidates = kind.role == NodeRole::operation
                                          ? OperationLister(kind, network, deployment).run()
                                          : holder_candidates(kind, network, deployment.training);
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
  for (Candidate& candidate : candidates)
    add_up_step(kind, network, deployment.micro_batches, candidate);
  return candidates;
}

NodeKind without_costs(NodeKind kind) {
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
