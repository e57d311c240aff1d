#pragma once

#include <optional>

#include "cost/strategies/recipe.h"
#include "planner/formulation.h"

// Uniform recipes, priced as plans of the same problem with fewer strategies. Nothing here
// communicates.
namespace shardwright {

struct PricedRecipe {
  UniformPlan figures;
  Solution solution;
};

// The recipe recomputes if the options allow that and it does not fit otherwise. Returns nothing if
// the options forbid the recipe.
std::optional<PricedRecipe> price_recipe(const TimeModel& model, const NamedRecipe& recipe);

// Prices the recipe that a plan resembles, with the weights sharded further if it does not fit.
std::optional<PricedRecipe> price_nearest_recipe(const TimeModel& model, const Recipe& recipe);

// A recipe that fits is better than one that does not. Otherwise the faster of two that fit is
// better, and the smaller of two that do not.
bool is_better(const UniformPlan& one, const UniformPlan& other);

}  // namespace shardwright
