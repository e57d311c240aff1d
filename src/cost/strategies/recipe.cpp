#include "cost/strategies/recipe.h"

#include <bit>

#include "cost/time/roofline.h"

namespace shardwright {
namespace {

// The axes that split a factor of an operation, or a dimension of a held tensor, with this mark.
AxisSet axes_on(Batching::Marks mark, const NodeKind& kind, const Candidate& candidate) {
  const Layout& layout =
      kind.role == NodeRole::operation ? candidate.loops : candidate.ports[0].value;
  AxisSet axes = 0;
  for (Layout::Role i = 0; i < std::ssize(kind.marks); ++i) {
    if ((kind.marks[i] & mark) != 0) axes |= layout.axes_of(i);
  }
  return axes;
}

AxisSet axes_on_features(const NodeKind& kind, const Candidate& candidate) {
  return ~candidate.loops.axes_of(Layout::kCopies) &
         ~axes_on(Batching::kBatch | Batching::kSequence, kind, candidate);
}

// An axis is stray if a strategy uses it otherwise than the recipe says.
AxisSet stray_axes_of_weight(const Recipe& recipe, const Operand& weight, const Layout& gradient) {
  const AxisSet partial = gradient.axes_of(Layout::kPartial);
  const AxisSet copies = gradient.axes_of(Layout::kCopies);
  const AxisSet stacking = weight.view.size() > 2 ? recipe.expert & gradient.axes_of(0) : 0;
  const AxisSet replicating = (recipe.data | recipe.context) & ~recipe.shard & ~stacking;
  // Tensor parallelism shards the matrices. Nothing else would in inference, where slicing a whole
  // weight takes no time.
  const AxisSet splitting = recipe.shard | (weight.view.size() > 1 ? recipe.tensor : 0);
  const AxisSet sharing_state =
      recipe.shards_optimizer && weight.has_gradient ? ~recipe.whole_optimizer : 0;
  return (splitting & (partial | copies)) |
         (replicating & ~((sharing_state & partial) | (~sharing_state & copies)));
}

AxisSet stray_axes(const Recipe& recipe, const NodeKind& kind, const Candidate& candidate) {
  if (kind.role == NodeRole::parameter) {
    return stray_axes_of_weight(recipe, kind.operands[0], candidate.ports[0].gradient);
  }
  const AxisSet on_batch = axes_on(Batching::kBatch, kind, candidate);
  const AxisSet on_sequence = axes_on(Batching::kSequence, kind, candidate);
  AxisSet stray = recipe.tensor & on_batch & ~on_sequence;
  if (has_mark(Batching::kBatch, kind)) stray |= recipe.data & ~on_batch;
  if (has_mark(Batching::kSequence, kind)) stray |= recipe.context & ~on_sequence;
  const bool is_heavy = !kind.arithmetic.products.empty() || kind.work == Work::lookup;
  if (is_heavy && has_mark(Batching::kBatch | Batching::kSequence, kind))
    stray |=
        recipe.tensor & ~(kind.experts ? recipe.expert : 0) & ~axes_on_features(kind, candidate);
  // Launchers cut these by columns, so that one gather of the input serves them all.
  if (kind.shares_its_input) {
    stray |= recipe.tensor & candidate.ports.back().value.axes_of(Layout::kPartial);
  }
  if (recipe.is_sequence_parallel == false)
    stray |= recipe.tensor & on_sequence & ~candidate.expert_axes;
  if (recipe.is_sequence_parallel == true && kind.work == Work::streaming &&
      has_mark(Batching::kSequence, kind)) {
    stray |= recipe.tensor & candidate.loops.axes_of(Layout::kCopies);
  }
  if (kind.gradient_count > 1) {
    // The residual stream, and what the projections read, are whole or split by tokens.
    stray |= recipe.tensor & ~on_sequence & ~candidate.ports[0].value.axes_of(Layout::kCopies);
  }
  if (kind.experts) stray |= recipe.expert ^ candidate.expert_axes;
  return stray;
}

bool has_sequence(const TimeModel& model) {
  for (KindId kind = 0; kind < model.step().node_kinds.size(); ++kind) {
    if (has_mark(Batching::kSequence, model.step().node_kinds[kind])) return true;
  }
  return false;
}

// Portable plans lay out the optimizer state like the weight.
bool can_shard_optimizer(const TimeModel& model) {
  return model.deployment().phase == Phase::training && !model.deployment().is_portable;
}

// Makes data axes of `axes` while the batch has enough examples, and context axes of the rest if
// the model has a sequence.
Recipe over_tokens(const TimeModel& model, AxisSet axes) {
  const Mesh& mesh = model.deployment().mesh;
  const std::int64_t examples =
      model.analysis().batching.batch_size() / model.deployment().micro_batches;
  Recipe recipe;
  for (std::size_t axis = 0; axis < mesh.axis_count(); ++axis) {
    if (!contains(axes, axis)) continue;
    (mesh.size_of(recipe.data | only(axis)) <= examples || !has_sequence(model) ? recipe.data
                                                                                : recipe.context) |=
        only(axis);
  }
  return recipe;
}

// The innermost axes whose sizes together divide the number of experts.
AxisSet expert_axes_for(const TimeModel& model) {
  const Mesh& mesh = model.deployment().mesh;
  AxisSet axes = 0;
  for (std::size_t axis = mesh.axis_count(); axis-- > 0;) {
    if (model.expert_count() % mesh.size_of(axes | only(axis)) == 0) axes |= only(axis);
  }
  return model.expert_count() > 1 ? axes & mesh.axes_above_one() : 0;
}

// A weighted vote on each axis.
class Votes {
 public:
  void add(AxisSet axes, double weight) {
    total_ += weight;
    for (std::size_t axis = 0; axis < votes_.size(); ++axis)
      votes_[axis] += contains(axes, axis) ? weight : 0;
  }
  AxisSet majority() const {
    AxisSet axes = 0;
    for (std::size_t axis = 0; axis < votes_.size(); ++axis)
      axes |= votes_[axis] > total_ / 2 ? only(axis) : 0;
    return axes;
  }

 private:
  double total_ = 0;
  std::array<double, Mesh::kMostAxes> votes_{};
};

}  // namespace

bool has_mark(Batching::Marks mark, const NodeKind& kind) {
  return std::ranges::any_of(kind.marks, [&](Batching::Marks own) { return (own & mark) != 0; });
}

StrategyFilter filter_for(const Recipe& recipe, const TimeModel& model) {
  return [recipe, &model](KindId id) {
    const NodeKind& kind = model.step().node_kinds[id];
    const CandidateList candidates = model.candidates(id);
    std::vector<Strategy> closest;
    std::pair least(true, std::numeric_limits<int>::max());
    for (Strategy strategy = 0; strategy < candidates.size(); ++strategy) {
      const Candidate& candidate = candidates[strategy];
      const std::pair departure(candidate.is_recomputed != recipe.recomputes,
                                std::popcount(stray_axes(recipe, kind, candidate)));
      if (departure < least) closest.clear();
      least = std::min(least, departure);
      if (departure == least) closest.push_back(strategy);
    }
    return closest;
  };
}

std::vector<NamedRecipe> baselines_for(const TimeModel& model) {
  const AxisSet all = model.deployment().mesh.axes_above_one();
  if (all == 0) return {};
  const AxisSet closest = std::bit_floor(all);
  const Recipe replicated = over_tokens(model, all);
  Recipe sharded = replicated;
  sharded.shard = all;
  Recipe zero_1 = replicated;
  zero_1.shards_optimizer = true;
  Recipe megatron = over_tokens(model, all & ~closest);
  megatron.tensor = closest;
  Recipe tensor_and_fsdp = megatron;
  tensor_and_fsdp.shard = all & ~closest;
  megatron.shards_optimizer = can_shard_optimizer(model);

  std::vector<NamedRecipe> baselines{{"data parallel", replicated}};
  if (can_shard_optimizer(model)) baselines.push_back({"data parallel + ZeRO-1", zero_1});
  baselines.push_back({"FSDP", sharded});
  // On one axis there is no data parallelism, and the next two recipes are the same.
  if (all != closest) baselines.push_back({"Megatron", megatron});
  baselines.push_back({"tensor parallel + FSDP", tensor_and_fsdp});
  sharded.expert = expert_axes_for(model);
  if (sharded.expert != 0) baselines.push_back({"expert parallel + FSDP", sharded});
  return baselines;
}

bool splits_evenly(const TimeModel& model, std::span<const NodeChoice> choices) {
  for (const NodeChoice& choice : choices) {
    const NodeKind& kind = model.step().node_kinds[choice.kind];
    if (kind.arithmetic.products.empty()) continue;
    const Layout& loops = model.candidate(choice.kind, choice.strategy).loops;
    Shape sizes;
    for (const Rule::Factor& factor : kind.rule.factors) sizes.push_back(factor.size);
    if (!is_even(sizes, loops, model.deployment().mesh)) return false;
  }
  return true;
}

Recipe nearest_recipe(const TimeModel& model, std::span<const NodeChoice> choices) {
  Votes tensor;
  Votes context;
  Votes expert;
  Votes split_weights;
  for (const NodeChoice& choice : choices) {
    const NodeKind& kind = model.step().node_kinds[choice.kind];
    const Candidate& chosen = model.candidate(choice.kind, choice.strategy);
    if (kind.role == NodeRole::parameter) {
      const Layout& stored = chosen.ports[0].value;
      split_weights.add(~stored.axes_of(Layout::kCopies),
                        choice.count * static_cast<double>(element_count(kind.operands[0].view)));
    }
    if (kind.role != NodeRole::operation) continue;
    const double flops = choice.count * model_flops(kind);
    if (kind.experts) expert.add(chosen.expert_axes, flops);
    // Attention has no vote, since context parallelism may split its heads (Ulysses).
    if (kind.work == Work::attention) continue;
    tensor.add(axes_on_features(kind, chosen), flops);
    context.add(
        axes_on(Batching::kSequence, kind, chosen) & ~axes_on(Batching::kBatch, kind, chosen),
        flops);
  }
  const AxisSet all = model.deployment().mesh.axes_above_one();
  Recipe recipe = over_tokens(model, all & ~tensor.majority() & ~context.majority());
  recipe.tensor = tensor.majority() & all;
  recipe.context = all & ~recipe.tensor & ~recipe.data;
  recipe.expert = expert.majority() & ~recipe.tensor;
  recipe.shard = split_weights.majority() & all & ~recipe.tensor & ~recipe.expert;
  if (recipe.shard != 0) recipe.shard |= recipe.context | recipe.expert;
  recipe.shards_optimizer = can_shard_optimizer(model);
  return recipe;
}

}  // namespace shardwright
