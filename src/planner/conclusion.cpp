#include "planner/conclusion.h"

#include <algorithm>

#include "partition/mpi/share_out.h"
#include "plan/make_plan.h"
#include "plan/time/breakdown.h"
#include "plan/time/choices.h"
#include "planner/infeasibility.h"
#include "planner/leaner_plan.h"
#include "planner/like_layers.h"
#include "planner/real_cost.h"
#include "planner/recipes.h"
#include "planner/solutions.h"

namespace shardwright {
namespace {

// A uniform recipe is seldom as thrifty as the plan, and may need more micro-batches. A baseline
// that beats it takes its place.
UniformPlan best_form_of(const Recipe& recipe, UniformPlan best, const ConclusionInput& from,
                         const Configurations& tree) {
  const std::string name = best.name;
  Deployment other = from.model.deployment();
  if (other.pipeline.is_cut()) return best;
  for (const PlannerNode& node : tree.nodes) {
    if (node.stages > 1 || !have_same_sizes(node.mesh, other.mesh) || !node.is_bounded() ||
        !node.refusal.empty() || node.micro_batches <= from.model.deployment().micro_batches ||
        from.settings.deadline.has_passed(from.ranks)) {
      continue;
    }
    other.micro_batches = node.micro_batches;
    const std::optional<PricedRecipe> priced =
        RecipeSolver(*from.input.price(other, team_of(from.ranks))->timed(), from.chains,
                     from.ranks)
            .price_nearest(recipe);
    // One that beats the plan would be within the gap of it, and is no recipe to set beside it.
    if (priced && priced->figures.fits && is_better(priced->figures, best) &&
        priced->solution.cost >= tree.nodes[tree.best()].best.cost) {
      best = priced->figures;
    }
  }
  for (const UniformPlan& baseline : tree.best_baselines()) {
    if (baseline.pipeline.stages == 1 && is_better(baseline, best)) best = baseline;
  }
  best.name = name;
  return best;
}

// Prices the uniform recipe that the plan resembles. If that is faster, it becomes the plan.
std::optional<UniformPlan> compare_with_recipe(const ConclusionInput& from, Configurations& tree) {
  const TimeModel& model = *from.model.timed();
  Solution& plan = tree.nodes[tree.best()].best;
  const Recipe recipe = nearest_recipe(model, count_choices(model, plan.strategies, from.ranks));
  std::optional<PricedRecipe> priced =
      RecipeSolver(model, from.chains, from.ranks).price_nearest(recipe);
  if (!priced) return std::nullopt;
  if (priced->figures.fits) {
    plan = with_finding(model, std::move(plan), without_bound(std::move(priced->solution)),
                        from.ranks);
  }
  return best_form_of(recipe, priced->figures, from, tree);
}

// What a plan with like layers may cost. It keeps a gap that the best plan has reached, and else
// stays within a tenth of the gap of that plan. It is never slower than a recipe, whose layers are
// alike too.
Cost most_cost_of_like_layers(const Solution& standing, double gap,
                              std::span<const UniformPlan> recipes) {
  double most = is_within(standing, gap) ? static_cast<double>(standing.lower_bound) / (1 - gap)
                                         : static_cast<double>(standing.cost) / (1 - gap / 10);
  most = std::min(most, static_cast<double>(kLargestCost));
  for (const UniformPlan& recipe : recipes) {
    if (recipe.fits) most = std::min(most, recipe.breakdown.seconds() / kSecondsPerCost);
  }
  return static_cast<Cost>(most);
}

// Looks for the least memory that would do. That may turn up a plan that fits after all, which the
// node then gets in place of an explanation.
std::optional<InfeasibilityReport> explain_missing_plan(const ConclusionInput& from,
                                                        PlannerNode& node) {
  const TimeModel& model = *from.model.timed();
  std::optional<Explanation> found =
      explain_infeasibility(from.input, model, from.settings, from.ranks);
  if (!found) return std::nullopt;
  if (break_down(model, found->smallest_plan, from.ranks).peak_memory() >
      model.deployment().memory_limit) {
    return std::move(found->report);
  }
  node.learn(model, {Status::feasible, std::move(found->smallest_plan), 0, 0, ""}, from.ranks);
  return std::nullopt;
}

void add_explanation(const ConclusionInput& from, InfeasibilityReport report, Plan& plan) {
  auto& content = std::get<ModelPlan>(plan.content);
  content.infeasibility = std::move(report);
  // What is proved of one configuration says nothing of the others.
  Bytes& too_little = content.infeasibility->proved_too_little;
  if (from.input.has_choice()) too_little = 0;
  const Bytes least_state = from.space.least_state_bytes();
  if (least_state > plan.memory_limit) too_little = std::max(too_little, least_state - 1);
  plan.reason = infeasibility_text(*content.infeasibility, plan);
}

}  // namespace

Plan conclude(const ConclusionInput& from, Configurations& tree) {
  const std::size_t chosen = tree.best();
  PlannerNode& node = tree.nodes[chosen];
  // Explaining a missing plan, and making layers alike, take whole searches.
  const bool may_search = from.input.is_explored() && !is_very_large(*from.input.graph);
  std::optional<InfeasibilityReport> explanation;
  if (may_search && !has_plan(node.best.status) && node.least_peak != kNoMemoryLimit) {
    explanation = explain_missing_plan(from, node);
  }
  const bool has_one = has_plan(node.best.status);
  const std::vector<UniformPlan> baselines = tree.best_baselines();
  const std::optional<UniformPlan> recipe =
      has_one && !baselines.empty() ? compare_with_recipe(from, tree) : std::nullopt;

  Solution solution = tree.standing();
  solution.strategies = std::move(node.best.strategies);
  std::vector<RankedConfiguration> ranked = tree.ranked();
  if (may_search && has_one && from.settings.gap > 0) {
    std::vector<UniformPlan> recipes = baselines;
    if (recipe) recipes.push_back(*recipe);
    std::erase_if(recipes, [&](const UniformPlan& one) {
      return tree.needs_stages && one.pipeline.stages == 1;
    });
    Cost most = most_cost_of_like_layers(solution, from.settings.gap, recipes);
    if (node.stages > 1 && !tree.needs_stages)
      most = std::min(most, tree.least_cost_without_stages());
    if (const auto like = with_like_layers(*from.model.timed(), node.objective(), solution, most,
                                           from.settings, from.ranks)) {
      solution = combined(*like, only_bound(std::min(solution.lower_bound, like->cost)));
      ranked.front().cost = static_cast<double>(like->cost) * kSecondsPerCost;
      ranked.front().status = like->cost <= node.lower_bound() ? Status::optimal : Status::feasible;
    }
  }

  if (has_one && from.model.timed() != nullptr) {
    solution.strategies =
        with_less_memory(*from.model.timed(), std::move(solution.strategies), from.ranks);
  }

  Plan plan = make_plan(from.model, from.input.dimensions, solution, from.ranks);
  auto& content = std::get<ModelPlan>(plan.content);
  if (!has_one) content.deployment.pipeline = from.space.any_pipeline_for(node);
  content.baselines = baselines;
  content.recipe = recipe;
  content.coverage = from.space.coverage(tree);
  if (from.input.has_choice()) content.configurations = std::move(ranked);
  if (explanation) add_explanation(from, std::move(*explanation), plan);
  return plan;
}

}  // namespace shardwright
