#include "planner/prediction/recipe_models.h"

#include "planner/formulation.h"
#include "shardwright/error.h"

namespace shardwright {

Deployment RecipeModels::deployment_for(const GivenRecipe& given, Mesh mesh,
                                        std::int64_t micro_batches) const {
  Deployment deployment = input_.deployment;
  deployment.mesh = std::move(mesh);
  deployment.micro_batches = micro_batches;
  deployment.pipeline.stages = static_cast<std::uint32_t>(given.stages);
  if (deployment.phase == Phase::training) deployment.recompute = given.recompute;
  // With stages, frameworks keep whole gradients until the last micro-batch, even under ZeRO-2.
  deployment.training.shards_gradients = given.zero == 2 && given.stages == 1;
  return deployment;
}

const TimeModel& RecipeModels::unsplit(std::int64_t micro_batches, Recompute recompute,
                                       bool has_stages) const {
  return *unsplit_.get({micro_batches, recompute, has_stages}, [&] {
    const GivenRecipe given{.stages = has_stages ? 2 : 1, .recompute = recompute};
    return std::make_unique<TimeModel>(input_.graph,
                                       deployment_for(given, lay_out(given).mesh, micro_batches));
  });
}

RecipeModel RecipeModels::model_of(const GivenRecipe& given, std::int64_t micro_batches) const {
  auto [mesh, recipe] = lay_out(given);
  const Deployment deployment = deployment_for(given, std::move(mesh), micro_batches);
  auto model = deployment.pins.empty()
                   ? std::make_unique<TimeModel>(
                         unsplit(micro_batches, given.recompute, given.stages > 1), deployment)
                   : std::make_unique<TimeModel>(input_.graph, deployment);
  if (const auto reason = model->infeasibility_reason()) throw InputError(*reason);
  return {std::move(model), recipe};
}

std::vector<Strategy> strategies_of(const RecipeModel& recipe) {
  constexpr Budget kBudget{.rounds = 3, .gap = 1e-4};
  const TimeModel& model = *recipe.model;
  const Variation variation{.filter = filter_for(recipe.recipe, model),
                            .memory_limit = kNoMemoryLimit};
  Solution solution = Formulation(model, variation).solve(kBudget, {}, {}).solution;
  if (!has_plan(solution.status)) {
    throw InputError("the pins or other options rule this recipe out; leave them out");
  }
  return std::move(solution.strategies);
}

}  // namespace shardwright
