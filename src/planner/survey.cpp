#include "planner/survey.h"

#include "plan/make_plan.h"
#include "planner/infeasibility.h"
#include "planner/recipes.h"

namespace shardwright {

Survey::Survey(const PlannerInput& instance, const SearchSettings& settings,
               const Communicator& ranks, const TrialReport& report)
    : instance_(instance), settings_(settings), ranks_(ranks) {
  if (instance.deployment.cost_model != CostModel::time ||
      (!instance.has_choice() && is_very_large(*instance.graph))) {
    ranks.fail_together([&] { chosen_ = instance.price(instance.deployment); });
    problem_ = std::make_unique<Formulation>(*chosen_);
    return;
  }
  trials_ = try_setups(instance, settings_, ranks, report);
  // Without a plan: one that may yet have one, and then the one that comes nearest to fitting.
  const auto best = std::ranges::min_element(trials_.all, {}, [](const Trial& trial) {
    return std::tuple(cost_of(trial.best), trial.least_peak == kNoMemoryLimit,
                      trial.best.status == Status::infeasible, trial.least_peak);
  });
  chosen_trial_ = best - trials_.all.begin();
  chosen_ = instance.price(best->deployment);
  problem_ =
      best->is_settled ? relaxed(*chosen_->timed()) : std::make_unique<Formulation>(*chosen_);
}

Solution Survey::with_known(Solution standing) const {
  if (trials_.all.empty()) return standing;
  // Without a limit, an equally fast plan need not fit.
  const Trial& trial = trials_.all[chosen_trial_];
  return trial.is_settled ? trial.best : combined(std::move(standing), trial.best);
}

Solution Survey::over_all_trials(Solution chosen) const {
  Cost bound = bound_of(chosen);
  for (std::size_t i = 0; i < trials_.all.size(); ++i) {
    if (i != chosen_trial_) bound = std::min(bound, bound_of(trials_.all[i].best));
  }
  if (bound == bound_of(chosen)) return chosen;
  if (!has_plan(chosen.status)) chosen = nothing_found();
  if (has_plan(chosen.status)) chosen.status = Status::feasible;
  chosen.lower_bound = bound;
  return chosen;
}

void Survey::add_comparisons(const Solution& chosen, ModelPlan& plan) const {
  plan.baselines = trials_.baselines;
  if (!instance_.has_choice()) return;
  for (std::size_t i = 0; i < trials_.all.size(); ++i) {
    const Solution& best = i == chosen_trial_ ? chosen : trials_.all[i].best;
    const Deployment& deployment = trials_.all[i].deployment;
    plan.configurations.push_back({deployment.mesh.to_string(), deployment.micro_batches,
                                   best.status, static_cast<double>(best.cost) * kSecondsPerCost,
                                   static_cast<double>(best.lower_bound) * kSecondsPerCost,
                                   i == chosen_trial_});
  }
  std::ranges::stable_sort(plan.configurations, {}, [](const RankedConfiguration& setup) {
    return std::tuple(!setup.is_chosen, !has_plan(setup.status), setup.status == Status::infeasible,
                      has_plan(setup.status) ? setup.cost : setup.lower_bound);
  });
}

// A uniform recipe is seldom as thrifty as the plan, and may need more micro-batches. A baseline
// that beats it takes its place.
UniformPlan Survey::best_form_of(const Recipe& recipe, UniformPlan best) const {
  const std::string name = best.name;
  const Deployment& chosen = chosen_->deployment();
  for (const Trial& trial : trials_.all) {
    const Deployment& other = trial.deployment;
    if (other.mesh.to_string() != best.mesh || other.micro_batches <= chosen.micro_batches)
      continue;
    const std::optional<TriedRecipe> tried =
        try_nearest_recipe(*instance_.price(other)->timed(), recipe);
    if (tried && tried->figures.fits && is_better(tried->figures, best)) best = tried->figures;
  }
  for (const UniformPlan& baseline : trials_.baselines) {
    if (is_better(baseline, best)) best = baseline;
  }
  best.name = name;
  return best;
}

Plan Survey::plan_from(const Solution& of_search) const {
  Solution chosen = with_known(problem_->in_model(of_search));
  const bool is_compared = !trials_.all.empty() && !is_very_large(*instance_.graph);
  std::optional<UniformPlan> nearest;
  if (is_compared && has_plan(chosen.status) && !trials_.baselines.empty()) {
    const Recipe recipe = nearest_recipe(*chosen_->timed(), chosen.strategies);
    if (const std::optional<TriedRecipe> tried = try_nearest_recipe(*chosen_->timed(), recipe)) {
      if (tried->figures.fits) chosen = combined(std::move(chosen), without_bound(tried->solution));
      nearest = best_form_of(recipe, tried->figures);
    }
  }
  Plan plan = make_plan(*chosen_, instance_.dimensions, over_all_trials(chosen), ranks_);
  auto& content = std::get<ModelPlan>(plan.content);
  add_comparisons(chosen, content);
  content.recipe = nearest;
  if (is_compared && !has_plan(plan.status) &&
      trials_.all[chosen_trial_].least_peak != kNoMemoryLimit) {
    content.infeasibility = explain_infeasibility(instance_, *chosen_->timed(), settings_, ranks_);
  }
  if (content.infeasibility) {
    // What is proved of one setup says nothing of the others.
    Bytes& too_little = content.infeasibility->proved_too_little;
    if (instance_.has_choice()) too_little = 0;
    if (trials_.least_state > plan.memory_limit)
      too_little = std::max(too_little, trials_.least_state - 1);
    plan.reason = infeasibility_text(*content.infeasibility, plan);
  }
  return plan;
}

}  // namespace shardwright
