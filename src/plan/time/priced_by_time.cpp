#include "plan/time/priced_by_time.h"

#include <cmath>

#include "model/tuning/frozen_weights.h"
#include "plan/time/breakdown.h"
#include "plan/time/choices.h"
#include "plan/time/describe_parallelism.h"
#include "plan/time/describe_pipeline.h"
#include "plan/time/describe_sharding.h"
#include "plan/time/gradient_groups.h"
#include "plan/time/recognise_sharding.h"
#include "plan/time/routing.h"
#include "plan/time/time_profile.h"
#include "plan/time/whole_operators.h"
#include "shardwright/error.h"

namespace shardwright {
namespace {

// Adds the weights that the input itself marks as frozen to a plan's --frozen, so that the plan
// alone tells which weights have no gradient.
void list_frozen_weights(const Graph& graph, Training& training) {
  const FrozenWeights listed(training.frozen, training.lora_rank.has_value());
  for (TensorId id = 0; id < graph.tensor_count(); ++id) {
    if (graph.tensor(id).is_frozen && !listed.contains(graph.name_of(id))) {
      training.frozen.push_back(glob_for(graph.name_of(id)));
    }
  }
}

}  // namespace

std::vector<std::string> PricedByTime::warnings() const {
  std::vector<std::string> warnings = model_.analysis().pins.warnings();
  if (deployment().phase == Phase::training && !model_.trains_anything()) {
    warnings.emplace_back(has_frozen_weights(model_.graph())
                              ? "no trained weight affects an output, so only the forward pass is "
                                "planned; freeze fewer weights, or use --phase inference"
                              : "no weight affects an output, so only the forward pass is planned; "
                                "mark the weights as parameters, or use --phase inference");
  }
  const auto is_pinned = [&](const Operator& op) {
    return model_.graph().notes_of(op).strategy.has_value();
  };
  if (std::ranges::any_of(model_.graph().operators(), is_pinned)) {
    warnings.emplace_back(
        "the operators' own strategies have no effect under the time cost model; add "
        "--cost-model mindspore");
  }
  return warnings;
}

PricedModel::Totals PricedByTime::describe(std::span<const Strategy> strategies,
                                           const Communicator& ranks, ModelPlan& plan) const {
  std::optional<Accountant> accountant(std::in_place, model_, strategies, ranks);
  const Breakdown breakdown = break_down(*accountant);
  if (std::isinf(breakdown.seconds())) {
    throw InputError(
        "it recomputes only a part of a layer, or moves a tensor that "
        "elementwise_op_strategy_follow keeps in place");
  }
  if (breakdown.seconds() >= kLongestSeconds) {
    throw InputError(
        "a step would take weeks; check the model's dimensions, the mesh and the cluster's "
        "rates");
  }
  plan.breakdown = breakdown;
  if (deployment().phase == Phase::training) {
    list_frozen_weights(model_.graph(), plan.deployment.training);
  }
  const Routing routing = find_paths(model_, strategies, accountant->slower_paths(), ranks);
  PartAccount all_parts;
  for (const PartAccount& part : accountant->accounts()) all_parts.add(part);
  if (deployment().pipeline.is_cut()) plan.pipeline = describe_pipeline(*accountant, strategies);
  std::vector<MemoryByKind> memory = memory_over_step(*accountant);
  accountant.reset();  // The rest needs the room.

  if (!plan.pipeline) plan.fusion = group_gradients(model_, strategies, routing);
  plan.sharding = describe_sharding(model_, strategies);
  if (plan.pipeline) plan.sharding.parts = parts_of_operators(model_);
  plan.traffic = describe_traffic(model_, routing);
  const std::vector<NodeChoice> choices = count_choices(model_, strategies, ranks);
  plan.parallelism = describe_parallelism(model_, strategies, choices);
  plan.throughput = describe_throughput(model_, strategies, choices, all_parts.totals);
  plan.whole_operators = describe_whole_operators(model_, strategies, breakdown.seconds());
  plan.profile = profile_time(model_, strategies, choices, routing, breakdown);
  plan.profile->memory = std::move(memory);
  return {breakdown.seconds(), breakdown.peak_memory()};
}

std::vector<Strategy> PricedByTime::recognise(const Sharding& sharding,
                                              const Communicator& ranks) const {
  return recognise_sharding(model_, sharding, ranks);
}

}  // namespace shardwright
