#pragma once

#include "cost/strategies/recipe.h"
#include "planner/formulation.h"

// Uniform recipes, priced as plans of the same problem. Every rank works them out for itself.
namespace shardwright {

struct TriedRecipe {
  UniformPlan figures;
  Solution solution;
};

// It recomputes if it may, and does not fit otherwise. Nothing, if the options forbid it.
std::optional<TriedRecipe> try_recipe(const TimeModel& model, const NamedRecipe& recipe);

// The same for the one that a plan resembles, with weights sharded further if it does not fit.
std::optional<TriedRecipe> try_nearest_recipe(const TimeModel& model, const Recipe& recipe);

// One that fits comes before one that does not; then the faster, or else the smaller.
bool is_better(const UniformPlan& one, const UniformPlan& other);

}  // namespace shardwright
