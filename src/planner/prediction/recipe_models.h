#pragma once

#include <memory>
#include <tuple>

#include "base/lazy_map.h"
#include "cost/strategies/given_recipe.h"
#include "planner/planner_input.h"

namespace shardwright {

// A model on a recipe's mesh, not yet cut into stages.
struct RecipeModel {
  std::unique_ptr<TimeModel> model;
  Recipe recipe;
};

// Makes the models of an input's recipes. Those with the same micro-batches and recomputation share
// the analysis of the graph. Thread-safe.
class RecipeModels {
 public:
  // The input must outlive it.
  explicit RecipeModels(const PlannerInput& input) : input_(input) {}

  const PlannerInput& input() const { return input_; }
  Deployment deployment_for(const GivenRecipe& given, Mesh mesh, std::int64_t micro_batches) const;
  // Both throw an InputError if the model cannot be run that way. The first is on a single device.
  const TimeModel& unsplit(std::int64_t micro_batches, Recompute recompute, bool has_stages) const;
  RecipeModel model_of(const GivenRecipe& given, std::int64_t micro_batches) const;

 private:
  const PlannerInput& input_;
  LazyMap<std::tuple<std::int64_t, Recompute, bool>, std::unique_ptr<TimeModel>> unsplit_;
};

// The fastest strategies that follow the recipe. That leaves a few choices open, such as which
// projections are cut by rows.
std::vector<Strategy> strategies_of(const RecipeModel& recipe);

}  // namespace shardwright
