#include "planner/recipes.h"

#include "plan/time/breakdown.h"

namespace shardwright {
namespace {

std::optional<PricedRecipe> price(const TimeModel& model, const NamedRecipe& named) {
  constexpr Budget kBudget{.rounds = 3, .gap = 1e-4};
  const Recipe& recipe = named.recipe;
  Solution solution =
      Formulation(model, {.filter = filter_for(recipe, model), .memory_limit = kNoMemoryLimit})
          .solve(kBudget, {}, {})
          .solution;
  if (!has_plan(solution.status)) return std::nullopt;
  const Breakdown breakdown = break_down(model, solution.strategies);
  const Deployment& deployment = model.deployment();
  const Mesh& mesh = deployment.mesh;
  const bool trains = deployment.phase == Phase::training;
  return PricedRecipe{{.name = named.name,
                       .mesh = mesh.to_string(),
                       .replicate = mesh.size_of(recipe.data & ~recipe.shard),
                       .shard = mesh.size_of(recipe.data & recipe.shard),
                       .tensor = mesh.size_of(recipe.tensor),
                       .context = mesh.size_of(recipe.context),
                       .expert = mesh.size_of(recipe.expert),
                       .micro_batches = deployment.micro_batches,
                       .weight_shards = mesh.size_of(recipe.shard),
                       .shards_optimizer = trains && (recipe.shards_optimizer || recipe.shard != 0),
                       .recomputes = recipe.recomputes,
                       .is_even = splits_evenly(model, solution.strategies),
                       .breakdown = breakdown,
                       .fits = breakdown.peak_memory() <= deployment.memory_limit,
                       .pipeline = {deployment.pipeline.stages, deployment.pipeline.kind,
                                    deployment.pipeline.chunks}},
                      std::move(solution)};
}

}  // namespace

std::optional<PricedRecipe> price_recipe(const TimeModel& model, const NamedRecipe& recipe) {
  const Recompute allowed = model.can_recompute() ? model.deployment().recompute : Recompute::never;
  NamedRecipe variant = recipe;
  variant.recipe.recomputes = allowed == Recompute::always;
  std::optional<PricedRecipe> plain = price(model, variant);
  if (!plain || plain->figures.fits || allowed != Recompute::by_layer) return plain;
  variant.recipe.recomputes = true;
  std::optional<PricedRecipe> recomputing = price(model, variant);
  return recomputing && is_better(recomputing->figures, plain->figures) ? recomputing : plain;
}

std::optional<PricedRecipe> price_nearest_recipe(const TimeModel& model, const Recipe& recipe) {
  NamedRecipe nearest{"nearest uniform recipe", recipe};
  std::optional<PricedRecipe> best = price_recipe(model, nearest);
  const AxisSet all = nearest.recipe.data | nearest.recipe.context;
  if (!best || (best->figures.fits && !best->figures.recomputes) || nearest.recipe.shard == all)
    return best;
  nearest.recipe.shard = all;
  std::optional<PricedRecipe> sharded = price_recipe(model, nearest);
  return sharded && is_better(sharded->figures, best->figures) ? sharded : best;
}

bool is_better(const UniformPlan& one, const UniformPlan& other) {
  if (one.fits != other.fits) return one.fits;
  return one.fits ? one.breakdown.seconds() < other.breakdown.seconds()
                  : one.breakdown.peak_memory() < other.breakdown.peak_memory();
}

}  // namespace shardwright
