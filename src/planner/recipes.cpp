#include "planner/recipes.h"

#include "plan/time/breakdown.h"
#include "plan/time/choices.h"
#include "planner/planner_input.h"
#include "planner/relaxation/relaxation.h"
#include "planner/solutions.h"

namespace shardwright {
namespace {

PricedRecipe better_of(PricedRecipe one, std::optional<PricedRecipe> other) {
  return std::move(other && is_better(other->figures, one.figures) ? *other : one);
}

}  // namespace

RecipeSolver::RecipeSolver(const TimeModel& model, ChainCache& chains, const Communicator& ranks)
    : model_(model), ranks_(is_very_large(model.graph()) ? ranks : Communicator()) {
  if (!is_very_large(model.graph())) return;
  uncut_.emplace(model, Pipeline{model.deployment().pipeline.stages});
  chain_ = chains.get(*uncut_, ranks_);
}

// A relaxation's plan is nearly always a plan of the model too, and takes a fraction of the time.
Solution RecipeSolver::fastest_among(const StrategyFilter& filter) const {
  constexpr Budget kBudget{.rounds = 3, .gap = 1e-4};
  if (chain_ && has_small_blocks(*chain_)) {
    const Prices plain{.passes = static_cast<double>(model_.deployment().micro_batches),
                       .update = 1};
    const ChainRelaxation found = relax(uncut_.value(), *chain_, plain, ranks_, filter);
    if (std::isinf(found.cost)) return nothing_works();
    std::vector<Strategy> strategies = found.strategies_of(*chain_);
    const Cost cost = rounded_cost_of(model_, strategies, ranks_);
    if (cost != kForbidden && !model_.ties().first_breach(strategies)) {
      return {Status::feasible, std::move(strategies), cost, 0, ""};
    }
  }
  return Formulation(model_, {.filter = filter, .memory_limit = kNoMemoryLimit})
      .solve(kBudget, {}, ranks_)
      .solution;
}

std::optional<PricedRecipe> RecipeSolver::price_as_given(const NamedRecipe& named) const {
  const Recipe& recipe = named.recipe;
  Solution solution = fastest_among(filter_for(recipe, model_));
  if (!has_plan(solution.status)) return std::nullopt;
  const Breakdown breakdown = break_down(model_, solution.strategies, ranks_);
  const Deployment& deployment = model_.deployment();
  const Mesh& mesh = deployment.mesh;
  const bool trains = deployment.phase == Phase::training;
  return PricedRecipe{
      {.name = named.name,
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
       .is_even = splits_evenly(model_, count_choices(model_, solution.strategies, ranks_)),
       .breakdown = breakdown,
       .fits = breakdown.peak_memory() <= deployment.memory_limit,
       .pipeline = {deployment.pipeline.stages, deployment.pipeline.kind,
                    deployment.pipeline.chunks}},
      std::move(solution)};
}

std::optional<PricedRecipe> RecipeSolver::price(const NamedRecipe& recipe) const {
  const Recompute allowed =
      model_.can_recompute() ? model_.deployment().recompute : Recompute::never;
  NamedRecipe variant = recipe;
  variant.recipe.recomputes = allowed == Recompute::always;
  std::optional<PricedRecipe> plain = price_as_given(variant);
  if (!plain || plain->figures.fits || allowed != Recompute::by_layer) return plain;
  variant.recipe.recomputes = true;
  return better_of(std::move(*plain), price_as_given(variant));
}

std::optional<PricedRecipe> RecipeSolver::price_nearest(const Recipe& recipe) const {
  NamedRecipe nearest{"nearest uniform recipe", recipe};
  std::optional<PricedRecipe> best = price(nearest);
  const AxisSet all = nearest.recipe.data | nearest.recipe.context;
  if (!best || (best->figures.fits && !best->figures.recomputes) || nearest.recipe.shard == all)
    return best;
  nearest.recipe.shard = all;
  return better_of(std::move(*best), price(nearest));
}

bool is_better(const UniformPlan& one, const UniformPlan& other) {
  if (one.fits != other.fits) return one.fits;
  return one.fits ? one.breakdown.seconds() < other.breakdown.seconds()
                  : one.breakdown.peak_memory() < other.breakdown.peak_memory();
}

}  // namespace shardwright
