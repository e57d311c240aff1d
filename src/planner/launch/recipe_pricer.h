#pragma once

#include <optional>
#include <tuple>

#include "planner/launch/layer_pipeline.h"
#include "planner/launch/recipe_floors.h"
#include "planner/launch/recipe_space.h"

namespace shardwright {

// What is known of the recipes that share a split, or a split and a storage.
struct RecipeVerdict {
  // None of them that fits is faster. Above the cutoff it may be just the cutoff.
  double least_seconds = std::numeric_limits<double>::infinity();
  // The fastest found that fits and beats the cutoff, if any.
  std::optional<Breakdown> breakdown = {};
  Schedule schedule = {};
  std::vector<std::int64_t> layers = {};
  bool is_refused = false;
  // From `bound_recipe`: the time under balanced cuts, where there are too many cuts to try all.
  double likely_seconds = 0;

  static auto fields(auto& self) {
    return std::tie(self.least_seconds, self.breakdown, self.schedule, self.layers, self.is_refused,
                    self.likely_seconds);
  }
};

// Bounds and prices a launcher's recipes, with more care at each step. Nothing here communicates,
// and a result depends on the arguments alone. Thread-safe.
class RecipePricer {
 public:
  // The arguments must outlive it.
  RecipePricer(const RecipeModels& models, const RecipeSpace& space, std::int64_t batch);

  // From the arithmetic alone, in about a microsecond.
  double least_seconds_of(const GivenRecipe& split) const;
  // These two hold for any storage of the weights. The first counts no bubble.
  RecipeVerdict bound_work(const GivenRecipe& split, double cutoff_seconds) const;
  RecipeVerdict bound_split(const GivenRecipe& split, double cutoff_seconds) const;
  RecipeVerdict bound_recipe(const GivenRecipe& recipe, double cutoff_seconds) const;
  // As `predict` does, under each schedule and the most promising cuts.
  RecipeVerdict price(const GivenRecipe& recipe, double cutoff_seconds) const;

 private:
  class CutPricer;

  bool might_fit(const GivenRecipe& split) const;
  LayerPipeline pipeline_of(LayerLoads loads, const GivenRecipe& recipe) const;
  const ScheduleFacts& facts_of(const Schedule& schedule) const;
  LayerPipeline with_least_state(LayerLoads activations, const GivenRecipe& split) const;
  double least_seconds_under(const LayerPipeline& pipeline, const std::vector<Schedule>& schedules,
                             double cutoff_seconds) const;

  double likely_seconds_under(LayerLoads floors, const GivenRecipe& recipe,
                              const std::vector<Schedule>& schedules, double cutoff_seconds) const;

  const RecipeModels& models_;
  const RecipeSpace& space_;
  RecipeFloors floors_;
  LazyMap<Schedule, std::unique_ptr<ScheduleFacts>> facts_;
};

}  // namespace shardwright
