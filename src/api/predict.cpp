#include "api/predict.h"

#include <fmt/format.h>

#include "api/commands.h"
#include "api/threads.h"
#include "api/unwritten_plan_error.h"
#include "base/clock.h"
#include "base/printable.h"
#include "io/runs/recipe_fields.h"
#include "io/settings/problem_options.h"
#include "plan/text/summary.h"
#include "plan/text/text.h"
#include "planner/prediction/prediction.h"

namespace shardwright {
namespace {

// The search is only a glance, unless the user gives it limits.
SolveRequest with_search_for_best(SolveRequest request, const GivenRecipe& recipe) {
  constexpr double kSeconds = 5;
  constexpr double kGap = 0.02;
  if (request.problem.cost_model != CostModel::time) {
    throw InputError("a prediction is one of step times; leave out --cost-model");
  }
  request.problem.devices = recipe.device_count();
  SearchOptions& search = request.search;
  if (!search.time_limit_seconds && !search.rounds) search.time_limit_seconds = kSeconds;
  if (search.gap == SearchOptions().gap) search.gap = kGap;
  return request;
}

Plan plan_of_recipe(const ResolvedRequest& request, const GivenRecipe& recipe,
                    const std::string& recipe_text, const Communicator& ranks) {
  const Clock::time_point start = Clock::now();
  const Instance instance(request.input, request.problem, ranks);
  for (const std::string& warning : instance.warnings()) request.on_warning(warning);
  Plan plan;
  ranks.fail_together([&] {
    naming_file(request.input, [&] {
      const Prediction prediction = predict(*instance.model(), recipe);
      for (const std::string& warning : prediction.model->warnings()) request.on_warning(warning);
      plan = plan_of(prediction, *instance.model(), recipe_text);
    });
  });
  plan.run.seconds = seconds_since(start);
  plan.run.threads = request.threads;
  return plan;
}

std::string gain_text(const Plan& given, const Plan& best) {
  const std::string search = fmt::format("A search of {:.1f} s", best.run.seconds);
  if (best.status == Status::infeasible) return search + " proved that no plan fits on its meshes.";
  if (!has_plan(best.status))
    return search + " found no plan that fits; give it a longer --time-limit.";
  const double seconds = to_double(best.cost);
  const double gain = 1 - seconds / to_double(given.cost);
  if (has_plan(given.status) && gain < 1e-4) return search + " found no faster plan.";
  const Deployment& deployment = std::get<ModelPlan>(best.content).deployment;
  return printable(
      fmt::format("{} found a plan that fits: {} predicted, {:.1f}% {}, on {} with {}.", search,
                  seconds_text(seconds), 100 * std::abs(gain), gain > 0 ? "less" : "more",
                  meshes_text(deployment), micro_batches_text(deployment.micro_batches)));
}

std::string compare_with_best(const Plan& given, ResolvedRequest request,
                              const Communicator& ranks) {
  request.plan_path.reset();
  request.on_warning = [](const std::string&) {};  // They have been given once.
  request.problem.step.stages = StepOptions::kAuto;
  SolverMemo memo;
  try {
    const std::string gain = gain_text(given, find_plan(request, ranks, memo));
    return fmt::format("{}\nTo plan freely: solve --devices {} --stages auto\n", gain,
                       request.problem.devices.value());
  } catch (const InputError& error) {
    return printable(fmt::format("No best plan could be searched for: {}", error.what())) + "\n";
  }
}

}  // namespace

Report predict_recipe(const PredictRequest& request, const Communicator& ranks) {
  const ProblemOptions& problem = request.solve.problem;
  const GivenRecipe recipe = naming_file("--recipe", [&] {
    return read_recipe_text(request.recipe.value(), problem.devices, launcher_of(problem));
  });
  const ResolvedRequest resolved = resolve(with_search_for_best(request.solve, recipe), ranks);
  const Plan plan = on_threads(
      resolved.threads, [&] { return plan_of_recipe(resolved, recipe, *request.recipe, ranks); });
  std::string summary = summarise(plan) + "\n";
  if (!has_plan(plan.status)) summary += fmt::format("It does not fit: {}.\n", plan.reason);
  keeping_summary(summary, [&] {
    ranks.fail_together([&] {
      if (ranks.rank() == 0 && resolved.plan_path) write_plan(plan, *resolved.plan_path);
    });
  });
  return {plan.status, summary + compare_with_best(plan, resolved, ranks)};
}

}  // namespace shardwright
