#include "planner/prediction/check_launch.h"

#include <fmt/format.h>

#include "launchers/rules.h"
#include "planner/pipeline/layer_cuts.h"
#include "shardwright/error.h"

namespace shardwright {
namespace {

void expect_of_launch(bool holds, std::string_view what) {
  if (!holds) throw InputError(fmt::format("its launch does not have {}", what));
}

void check_setting(const GivenRecipe& recipe, const TimeModel& model) {
  const Deployment& deployment = model.deployment();
  Schedule schedule = recipe.schedule_for(model.analysis().batching.batch_size());
  schedule.has_backward = deployment.phase == Phase::training;
  expect_of_launch(lay_out(recipe).mesh.axes() == deployment.mesh.axes(), "the plan's mesh");
  expect_of_launch(schedule == deployment.schedule(), "the plan's stages and micro-batches");
  expect_of_launch(!schedule.has_backward || recipe.recompute == deployment.recompute,
                   "the plan's recomputation");
  expect_of_launch((recipe.zero == 2 && recipe.stages == 1) == deployment.training.shards_gradients,
                   "the plan's ZeRO stage");
  if (recipe.stages == 1) return;
  expect_of_launch(
      recipe.layers == LayerCuts(model.analysis()).layers_for(deployment.pipeline.first_blocks),
      "the plan's cuts");
}

// Tied nodes may take a strategy that suits only one of them.
void check_layouts(const GivenRecipe& recipe, const TimeModel& model,
                   std::span<const Strategy> strategies) {
  if (model.ties().follower_count() > 0) return;
  const ModelSource source(model, {.filter = filter_for(lay_out(recipe).recipe, model)});
  for (NodeId node = 0; node < strategies.size(); ++node) {
    if (std::ranges::binary_search(source.offered(model.step().nodes[node].kind),
                                   strategies[node])) {
      continue;
    }
    throw InputError(
        fmt::format("'{}' is not sharded as the recipe of its launch says", model.name_of(node)));
  }
}

void check_launcher(const Launch& launch, const Deployment& deployment) {
  const LauncherRules& rules = rules_of(launch.launcher.value());
  const Job job{launch.model.get(), launch.batch, launch.sequence, deployment};
  expect_of_launch(!rules.refusal_of(job) && rules.broken_rule(job, *launch.recipe).empty(),
                   fmt::format("a recipe that {} can run", rules.title));
}

}  // namespace

void check_launch(const PricedModel& model, const ModelPlan& plan,
                  std::span<const Strategy> strategies) {
  if (!plan.launch) return;
  const Launch& launch = *plan.launch;
  const TimeModel* timed = model.timed();
  expect_of_launch(timed != nullptr && launch.recipe, "a recipe under the time model");
  const auto& config = timed->graph().config();
  expect_of_launch(config ? launch.model && launch.model->json == config->json : !launch.model,
                   "the input's config.json");
  const Batching& batching = timed->analysis().batching;
  expect_of_launch(
      launch.batch == batching.batch_size() && launch.sequence == batching.sequence_length(),
      "the input's batch and sequence");
  check_setting(*launch.recipe, *timed);
  check_layouts(*launch.recipe, *timed, strategies);
  if (plan.is_for_launcher()) check_launcher(launch, model.deployment());
}

}  // namespace shardwright
