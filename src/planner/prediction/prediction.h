#pragma once

#include <memory>

#include "cost/strategies/given_recipe.h"
#include "plan/plan.h"
#include "planner/planner_input.h"

namespace shardwright {

// A given recipe as a plan of the same problem that the planner searches. It need not fit.
struct Prediction {
  std::unique_ptr<PricedModel> model;
  std::vector<Strategy> strategies;
  GivenRecipe recipe;  // Complete, as in a Launch.
};

// Takes all from the input that the recipe does not say. Throws an InputError if the model cannot
// be run that way. Does not communicate.
Prediction predict(const PlannerInput& input, const GivenRecipe& given);

// If the recipe does not fit, the status is infeasible. `recipe_text` is for the plan's readers.
Plan plan_of(const Prediction& prediction, const PlannerInput& input, std::string recipe_text);

}  // namespace shardwright
