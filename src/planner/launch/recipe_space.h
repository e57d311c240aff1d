#pragma once

#include <vector>

#include "launchers/rules.h"
#include "planner/pipeline/layer_cuts.h"
#include "planner/planner_input.h"

namespace shardwright {

// The recipes that a launcher can run and the options allow. A recipe is chosen in three steps: its
// split of the work, its storage of the weights, and its schedule. The launcher's rules judge only
// whole recipes, so the first two lists have entries that lead to none.
class RecipeSpace {
 public:
  // `model` may be on any mesh. `input` must outlive it. Throws an InputError if the launcher
  // cannot run the job at all.
  RecipeSpace(const PlannerInput& input, const TimeModel& model);

  const LauncherRules& rules() const { return rules_; }
  const Job& job() const { return job_; }
  const LayerCuts& layers() const { return layers_; }
  std::int64_t micro_batches_of(const GivenRecipe& recipe) const {
    return job_.batch / recipe.data / recipe.micro_batch.value();
  }

  // The degrees, with the micro-batch, sequence parallelism and recomputation. The plainest come
  // first, here and in the other lists.
  std::vector<GivenRecipe> splits() const;
  // The split with each ZeRO stage and shard group. A shard group has whole context groups.
  std::vector<GivenRecipe> storages_of(const GivenRecipe& split) const;
  // Without stages there is at most one.
  std::vector<Schedule> schedules_of(GivenRecipe recipe) const;
  // Why there is no recipe at all, if that is so.
  std::optional<std::string> reason_for_emptiness() const;
  // A warning if the given schedule or chunks rule out all pipelines, but not the other recipes.
  std::optional<std::string> warning_of_unused_schedule() const;

 private:
  std::vector<GivenRecipe> degrees() const;
  void add_expert_degrees(GivenRecipe recipe, std::vector<GivenRecipe>& all) const;
  std::vector<Recompute> recomputations() const;
  bool may_run(const GivenRecipe& split) const;
  bool has_recipe(std::int64_t least_stages = 1) const;
  RecipeSpace with_any_schedule() const;
  std::optional<std::string_view> option_that_leaves_none() const;

  // A copy, so that a copy of the space can try wider options. `job_` refers to the original.
  PlannerInput input_;
  const LauncherRules& rules_;
  Job job_;
  LayerCuts layers_;
  std::int64_t expert_count_;
};

GivenRecipe with_schedule(GivenRecipe recipe, const Schedule& schedule);

}  // namespace shardwright
