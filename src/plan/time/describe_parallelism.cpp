#include "plan/time/describe_parallelism.h"

#include <algorithm>
#include <functional>
#include <map>

#include "cost/time/roofline.h"
#include "plan/time/choices.h"

namespace shardwright {
namespace {

// The kernels of one kind that are split alike.
struct SplitKernel {
  NodeId node = 0;  // The first.
  std::int64_t count = 0;
  const NodeKind* kind = nullptr;
  double flops_of_each = 0;
  AxisUses axes;

  double flops() const { return static_cast<double>(count) * flops_of_each; }
  bool is_attention() const { return kind->work == Work::attention; }
  bool has_experts() const { return kind->experts.has_value(); }
};

std::int64_t largest_piece(std::int64_t size, std::int64_t pieces) {
  return (size + pieces - 1) / pieces;
}

// The factors of a kernel's weight matrices. None if it reads no such weight.
Rule::Dimension factors_of_weights(const NodeKind& kind) {
  Rule::Dimension factors;
  for (std::size_t i = 0; i < kind.rule.inputs.size(); ++i) {
    if (!kind.operands[i].is_weight || kind.operands[i].view.size() < 2) continue;
    for (const Rule::Dimension& dimension : kind.rule.inputs[i]) {
      factors.insert(factors.end(), dimension.begin(), dimension.end());
    }
  }
  return factors;
}

bool split_alike(const AxisUses& a, const AxisUses& b) {
  return a.data == b.data && a.tensor == b.tensor && a.context == b.context;
}

// The axis uses that have the most FLOPs among the kernels that count.
AxisUses commonest_uses(std::span<const SplitKernel> kernels, const auto& counts,
                        const auto& key_of) {
  std::map<AxisUses, double> flops;
  for (const SplitKernel& kernel : kernels) {
    if (std::invoke(counts, kernel)) flops[key_of(kernel.axes)] += kernel.flops();
  }
  if (flops.empty()) return {};
  return std::ranges::max_element(flops, {}, [](const auto& entry) { return entry.second; })->first;
}

// The keys are a weight's shards, and its optimizer state's.
using ParametersByShards = std::map<std::pair<std::int64_t, std::int64_t>, double>;

// Frozen weights have no optimizer state, so ZeRO-1 and no ZeRO store them alike. They join the
// largest group of whole weights, and thus leave that choice to the trained ones.
void add_whole_and_frozen(double count, ParametersByShards& groups) {
  groups.try_emplace({1, 1});
  const auto first_sharded = groups.lower_bound({2, 0});
  std::ranges::max_element(groups.begin(), first_sharded, {},
                           &ParametersByShards::value_type::second)
      ->second += count;
  std::erase_if(groups, [](const auto& group) { return group.second == 0; });
}

class ParallelismFinder {
 public:
  ParallelismFinder(const TimeModel& model, std::span<const Strategy> strategies)
      : model_(model),
        step_(model.step()),
        mesh_(model.deployment().mesh),
        strategies_(strategies),
        examples_(model.analysis().batching.batch_size() / model.deployment().micro_batches) {}

  Parallelism run(std::span<const NodeChoice> choices) const {
    Parallelism parallelism;
    std::vector<SplitKernel> kernels = telling_kernels(choices);
    mark_ulysses(kernels);
    parallelism.axes = main_uses(kernels);
    add_unlike_parts(kernels, parallelism);
    parallelism.weights = weight_storage();
    parallelism.examples_per_device =
        largest_piece(examples_, mesh_.size_of(parallelism.axes.data));
    if (const std::int64_t length = model_.analysis().batching.sequence_length(); length > 1) {
      parallelism.tokens_per_device =
          parallelism.examples_per_device *
          largest_piece(length, mesh_.size_of(parallelism.axes.context));
    }
    parallelism.layers = std::ssize(step_.order.layers());
    parallelism.recomputed_layers = count_recomputed_layers(model_, strategies_);
    return parallelism;
  }

 private:
  const Candidate& chosen(NodeId node) const {
    return model_.candidate_of(node, strategies_[node]);
  }

  AxisUses uses_of(const NodeKind& kind, const Candidate& candidate) const {
    const Rule::Dimension weight_factors = factors_of_weights(kind);
    AxisUses uses{.expert = candidate.expert_axes};
    for (std::size_t axis = 0; axis < mesh_.axis_count(); ++axis) {
      const Layout::Role factor = candidate.loops.role_of(axis);
      if (factor < 0) continue;
      const Batching::Marks marks = kind.marks[factor];
      // Where batch and sequence are one factor, the first axes split the batch.
      const bool splits_batch =
          marks == Batching::kBatch ||
          ((marks & Batching::kBatch) != 0 && mesh_.size_of(uses.data | only(axis)) <= examples_);
      // A factor that no weight has runs over positions, such as the patches of an image.
      const bool splits_positions =
          marks != 0 || (!weight_factors.empty() &&
                         std::ranges::count(weight_factors, static_cast<FactorId>(factor)) == 0);
      AxisSet& other_use = splits_positions ? uses.context : uses.tensor;
      (splits_batch ? uses.data : other_use) |= only(axis);
    }
    return uses;
  }

  // The products and the embeddings. Norms and activations follow those, and would only blur the
  // picture. In a graph without products, every kernel counts by the size of its result.
  std::vector<SplitKernel> telling_kernels(std::span<const NodeChoice> choices) const {
    const bool has_products = std::ranges::any_of(choices, [&](const NodeChoice& choice) {
      return !step_.node_kinds[choice.kind].arithmetic.products.empty();
    });
    std::vector<SplitKernel> kernels;
    for (const NodeChoice& choice : choices) {
      const NodeId node = choice.first_node;
      const NodeKind& kind = step_.kind_of(node);
      if (kind.role != NodeRole::operation) continue;
      const bool is_embedding = kind.work == Work::lookup && kind.operands.front().is_weight;
      if (has_products && kind.arithmetic.products.empty() && !is_embedding) continue;
      const double flops = has_products
                               ? model_flops(kind)
                               : static_cast<double>(element_count(kind.operands.back().view));
      kernels.push_back({node, choice.count, &kind, flops, uses_of(kind, chosen(node))});
    }
    return kernels;
  }

  // An axis that splits the heads in attention, but the sequence around it, is context parallel.
  static void mark_ulysses(std::vector<SplitKernel>& kernels) {
    const AxisSet context =
        commonest_uses(kernels, std::not_fn(&SplitKernel::is_attention), [](const AxisUses& uses) {
          return AxisUses{.context = uses.context};
        }).context;
    for (SplitKernel& kernel : kernels) {
      if (!kernel.is_attention()) continue;
      kernel.axes.ulysses = kernel.axes.tensor & context;
      kernel.axes.tensor &= ~context;
      kernel.axes.context |= kernel.axes.ulysses;
    }
  }

  // Only the experts have a say in `expert`, and only attention in `ulysses`.
  static AxisUses main_uses(std::span<const SplitKernel> kernels) {
    AxisUses main = commonest_uses(
        kernels, [](const SplitKernel&) { return true; },
        [](const AxisUses& uses) {
          return AxisUses{uses.data, uses.tensor, uses.context};
        });
    main.expert = commonest_uses(kernels, &SplitKernel::has_experts, std::identity()).expert;
    const auto is_main_attention = [&](const SplitKernel& kernel) {
      return kernel.is_attention() && split_alike(kernel.axes, main);
    };
    main.ulysses = commonest_uses(kernels, is_main_attention, std::identity()).ulysses;
    return main;
  }

  // The operator by which a user knows a kernel: its first product, if it has several members.
  std::string known_name_of(NodeId node) const {
    for (const OperatorId member : model_.analysis().kernels[node].members) {
      const Operator& op = model_.graph().operators()[member];
      if (op.type->work == Work::contraction || op.type->work == Work::attention) {
        return model_.graph().name_of(op);
      }
    }
    return model_.name_of(node);
  }

  void add_unlike_parts(std::span<const SplitKernel> kernels, Parallelism& parallelism) const {
    const AxisUses& main = parallelism.axes;
    double all_flops = 0;
    for (const SplitKernel& kernel : kernels) all_flops += kernel.flops();
    std::map<AxisUses, UnlikePart> parts;
    std::map<AxisUses, double> largest_flops;
    for (const SplitKernel& kernel : kernels) {
      if (split_alike(kernel.axes, main) &&
          (!kernel.has_experts() || kernel.axes.expert == main.expert) &&
          (!kernel.is_attention() || kernel.axes.ulysses == main.ulysses)) {
        continue;
      }
      UnlikePart& part = parts[kernel.axes];
      if (part.kernel_count == 0 || kernel.flops_of_each > largest_flops[kernel.axes]) {
        largest_flops[kernel.axes] = kernel.flops_of_each;
        part.largest_operator = known_name_of(kernel.node);
      }
      part.kernel_count += kernel.count;
      part.axes = kernel.axes;
      part.flops_share += all_flops > 0 ? kernel.flops() / all_flops : 0;
    }
    for (const auto& entry : parts) {
      parallelism.unlike_parts.push_back(entry.second);
      parallelism.flops_share -= entry.second.flops_share;
    }
    std::ranges::stable_sort(parallelism.unlike_parts, std::greater{}, &UnlikePart::flops_share);
  }

  // The edge to a node's first reader that multiplies, or else to its first reader.
  std::optional<StepGraph::Link> main_edge_from(NodeId node) const {
    const PackedList::Slice edges = step_.edges_by_source[node];
    for (const EdgeId id : edges) {
      if (!step_.kind_of(step_.edges[id].reader).arithmetic.products.empty())
        return step_.edges[id];
    }
    return edges.empty() ? std::nullopt : std::optional(step_.edges[edges.front()]);
  }

  // The axes along which devices compute with the same piece of a weight. A weight may be cast or
  // scaled while it is still sharded, so this looks past kernels that see nothing of the batch.
  AxisSet replica_axes(NodeId weight) const {
    const auto only_prepares = [&](NodeId node) {
      const NodeKind& kind = step_.kind_of(node);
      return kind.arithmetic.products.empty() && kind.work != Work::lookup &&
             std::ranges::count(kind.marks, 0) == std::ssize(kind.marks);
    };
    std::optional<StepGraph::Link> edge = main_edge_from(weight);
    if (!edge) return 0;
    while (only_prepares(edge->reader) && main_edge_from(edge->reader)) {
      edge = main_edge_from(edge->reader);
    }
    const Port& as_read = chosen(edge->reader).ports[step_.edge_kinds[edge->kind].reader_operand];
    return as_read.value.axes_of(Layout::kCopies) & mesh_.axes_above_one();
  }

  std::vector<WeightStorage> weight_storage() const {
    ParametersByShards parameters_by_shards;
    double whole_and_frozen = 0;
    double all_parameters = 0;
    for (NodeId node = step_.kernel_count; node < step_.nodes.size(); ++node) {
      if (step_.kind_of(node).role != NodeRole::parameter) continue;
      const AxisSet replicas = replica_axes(node);
      const Port& stored = chosen(node).ports[0];
      const AxisSet weight_axes = replicas & ~stored.value.axes_of(Layout::kCopies);
      const AxisSet state_axes = weight_axes | stored.gradient.axes_of(Layout::kPartial);
      const auto count = static_cast<double>(element_count(step_.kind_of(node).operands[0].view));
      if (count == 0) continue;
      if (weight_axes == 0 && model_.graph().tensor(step_.nodes[node].subject).is_frozen) {
        whole_and_frozen += count;
      } else {
        parameters_by_shards[{mesh_.size_of(weight_axes), mesh_.size_of(state_axes)}] += count;
      }
      all_parameters += count;
    }
    if (whole_and_frozen > 0) add_whole_and_frozen(whole_and_frozen, parameters_by_shards);
    std::vector<WeightStorage> weights;
    for (const auto& [shards, count] : parameters_by_shards) {
      weights.push_back({shards.first, shards.second, count / all_parameters,
                         model_.deployment().training.shards_gradients});
    }
    std::ranges::stable_sort(weights, std::greater{}, &WeightStorage::parameter_share);
    return weights;
  }

  const TimeModel& model_;
  const StepGraph& step_;
  const Mesh& mesh_;
  std::span<const Strategy> strategies_;
  std::int64_t examples_;  // In one micro-batch, on all devices.
};

}  // namespace

Parallelism describe_parallelism(const TimeModel& model, std::span<const Strategy> strategies,
                                 std::span<const NodeChoice> choices) {
  return ParallelismFinder(model, strategies).run(choices);
}

}  // namespace shardwright
