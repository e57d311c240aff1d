#include "planner/launch/recipe_space.h"

#include <fmt/format.h>

#include "plan/text/text.h"
#include "planner/meshes.h"
#include "schedule/simulation.h"
#include "shardwright/error.h"

namespace shardwright {

GivenRecipe with_schedule(GivenRecipe recipe, const Schedule& schedule) {
  recipe.chunks = schedule.chunks;
  if (recipe.stages > 1) recipe.schedule = schedule.kind;
  return recipe;
}

RecipeSpace::RecipeSpace(const PlannerInput& input, const TimeModel& model)
    : input_(input),
      rules_(rules_of(input.launcher.value())),
      job_{input.graph->config().get(), model.analysis().batching.batch_size(),
           model.analysis().batching.sequence_length(), input.deployment},
      layers_(model.analysis()),
      expert_count_(model.expert_count()) {
  if (const std::optional<std::string> refusal = rules_.refusal_of(job_)) {
    throw InputError(*refusal);
  }
}

std::vector<GivenRecipe> RecipeSpace::degrees() const {
  const std::int64_t devices = input_.device_count();
  const std::int64_t most_stages = layers_.has_layers() ? layers_.layer_count() + 2 : 1;
  std::vector<GivenRecipe> all;
  for (const std::int64_t stages : divisors_of(devices)) {
    if (stages > most_stages || input_.pipelines.stages.value_or(stages) != stages) continue;
    for (const std::int64_t context : divisors_of(devices / stages)) {
      for (const std::int64_t tensor : divisors_of(devices / stages / context)) {
        const std::int64_t data = devices / stages / context / tensor;
        if (job_.batch % data != 0 || context > job_.sequence) continue;
        add_expert_degrees({tensor, stages, context, data}, all);
      }
    }
  }
  return all;
}

void RecipeSpace::add_expert_degrees(GivenRecipe recipe, std::vector<GivenRecipe>& all) const {
  recipe.has_closest_experts = rules_.has_closest_experts;
  for (const std::int64_t expert : divisors_of(input_.device_count() / recipe.stages)) {
    if (expert > expert_count_) return;
    recipe.expert = expert;
    recipe.expert_tensor = recipe.tensor;
    if (has_nested_groups(recipe)) all.push_back(recipe);
    recipe.expert_tensor = 1;
    if (recipe.has_experts_on_tensor_axis() && expert % recipe.tensor == 0 &&
        has_nested_groups(recipe)) {
      all.push_back(recipe);
    }
  }
}

std::vector<Recompute> RecipeSpace::recomputations() const {
  const Deployment& deployment = input_.deployment;
  if (deployment.recompute != Recompute::by_layer) return {deployment.recompute};
  const Stack& stack = deployment.stack;
  // Under fused attention, a stack may have nothing left to recompute selectively.
  if (!stack.has_eager_attention && stack.selective_kept_share == 1) {
    return {Recompute::never, Recompute::always};
  }
  return {Recompute::never, Recompute::selective, Recompute::always};
}

// A launcher that runs a split under any schedule also runs it under one of the two plain ones.
bool RecipeSpace::may_run(const GivenRecipe& split) const {
  const auto is_legal = [&](GivenRecipe recipe) {
    return std::ranges::any_of(std::array{ScheduleKind::one_f_one_b, ScheduleKind::gpipe},
                               [&](ScheduleKind kind) {
                                 recipe = with_schedule(std::move(recipe), {kind});
                                 return rules_.broken_rule(job_, recipe).empty();
                               });
  };
  return is_legal(split) || std::ranges::any_of(storages_of(split), is_legal);
}

std::vector<GivenRecipe> RecipeSpace::splits() const {
  const std::vector<Recompute> recomputes = recomputations();
  std::vector<GivenRecipe> all;
  for (GivenRecipe recipe : degrees()) {
    for (const std::int64_t size : divisors_of(job_.batch / recipe.data)) {
      recipe.micro_batch = size;
      if (!input_.chooses_micro_batches &&
          micro_batches_of(recipe) != input_.deployment.micro_batches) {
        continue;
      }
      for (const Recompute recompute : recomputes) {
        recipe.recompute = recompute;
        for (const bool is_sequence_parallel : {true, false}) {
          recipe.is_sequence_parallel = is_sequence_parallel;
          if ((recipe.tensor > 1 || !is_sequence_parallel) && may_run(recipe))
            all.push_back(recipe);
        }
      }
    }
  }
  return all;
}

std::vector<GivenRecipe> RecipeSpace::storages_of(const GivenRecipe& split) const {
  constexpr std::int64_t kLastZeroStage = 3;
  std::vector<GivenRecipe> all{split};
  const std::vector<std::int64_t> groups = divisors_of(split.data * split.context);
  GivenRecipe recipe = split;
  for (recipe.zero = 1; recipe.zero <= kLastZeroStage; ++recipe.zero) {
    for (auto group = groups.rbegin(); *group > 1; ++group) {
      recipe.shard_group = *group;
      if (*group % split.context == 0 && has_nested_groups(recipe)) all.push_back(recipe);
    }
  }
  return all;
}

std::vector<Schedule> RecipeSpace::schedules_of(GivenRecipe recipe) const {
  const Schedule plain = recipe.schedule_for(job_.batch);
  std::vector<Schedule> schedules =
      recipe.stages == 1 ? std::vector{plain}
                         : input_.pipelines.schedules_for(plain, layers_.starts().size());
  std::erase_if(schedules, [&](const Schedule& schedule) {
    recipe = with_schedule(std::move(recipe), schedule);
    return !rules_.broken_rule(job_, recipe).empty() ||
           (recipe.stages > 1 && !ScheduleSimulation::can_simulate(schedule));
  });
  return schedules;
}

bool RecipeSpace::has_recipe(std::int64_t least_stages) const {
  const auto has_schedule = [&](const GivenRecipe& one) { return !schedules_of(one).empty(); };
  return std::ranges::any_of(splits(), [&](const GivenRecipe& split) {
    return split.stages >= least_stages && std::ranges::any_of(storages_of(split), has_schedule);
  });
}

RecipeSpace RecipeSpace::with_any_schedule() const {
  RecipeSpace wider = *this;
  wider.input_.pipelines = {.stages = input_.pipelines.stages};
  return wider;
}

// An option without which this empty space would have a recipe.
std::optional<std::string_view> RecipeSpace::option_that_leaves_none() const {
  if (with_any_schedule().has_recipe()) return "--schedule or --chunks";
  const auto has_recipe_after = [&](const auto& widen) {
    RecipeSpace wider = *this;
    widen(wider.input_);
    return wider.has_recipe();
  };
  if (has_recipe_after([](PlannerInput& in) { in.deployment.recompute = Recompute::by_layer; })) {
    return "--recompute";
  }
  if (has_recipe_after([](PlannerInput& in) { in.chooses_micro_batches = true; })) {
    return "--micro-batches";
  }
  if (input_.chooses_mesh &&
      has_recipe_after([](PlannerInput& in) { in.pipelines.stages.reset(); })) {
    return "--stages";
  }
  return std::nullopt;
}

std::optional<std::string> RecipeSpace::warning_of_unused_schedule() const {
  const PipelineChoice& given = input_.pipelines;
  if (given.stages || !(given.kind || given.chunks)) return std::nullopt;
  if (!has_recipe() || has_recipe(2) || !with_any_schedule().has_recipe(2)) return std::nullopt;
  return fmt::format(
      "{} can run no pipeline with the given --schedule or --chunks, so the plan has no stages; "
      "leave that out",
      rules_.title);
}

std::optional<std::string> RecipeSpace::reason_for_emptiness() const {
  if (has_recipe()) return std::nullopt;
  if (const std::optional<std::string_view> option = option_that_leaves_none()) {
    return fmt::format("{} can run no layout on {} with the given {}; leave that out", rules_.title,
                       plural(input_.device_count(), "device"), *option);
  }
  return fmt::format(
      "no degrees for {} devices obey the rules of {} and the options, with a dp that divides the "
      "batch of {}; change --devices or the batch",
      input_.device_count(), rules_.title, job_.batch);
}

}  // namespace shardwright
