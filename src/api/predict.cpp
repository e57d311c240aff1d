#include "api/predict.h"

#include <fmt/format.h>

#include "api/free_plan.h"
#include "api/threads.h"
#include "api/unwritten_plan_error.h"
#include "base/clock.h"
#include "io/input.h"
#include "io/launchers/launcher_reader.h"
#include "io/runs/recipe_fields.h"
#include "io/settings/problem_options.h"
#include "io/stream/output_file.h"
#include "io/stream/shared_file.h"
#include "launchers/rules.h"
#include "plan/text/summary.h"
#include "planner/prediction/prediction.h"

namespace shardwright {
namespace {

// The layout to price, from --recipe or from a launcher's file.
struct GivenLayout {
  GivenRecipe recipe;
  std::string text;  // As --recipe takes it.
  // These two are set only for a launcher's file.
  std::optional<std::filesystem::path> path = {};
  std::optional<StatedLaunch> stated = {};
};

GivenLayout layout_of_text(const std::string& text, const ProblemOptions& problem) {
  return naming_file("--recipe", [&] {
    return GivenLayout{read_recipe_text(text, problem.devices, launcher_of(problem)), text};
  });
}

// A config.json leaves its batch and sequence open, whereas a graph has its own sizes, or its own
// names for them. A pipe can be read only once, so it is taken for a config.json.
bool is_config_file(const std::filesystem::path& input) {
  std::error_code ignored;
  if (!is_regular_file(input, ignored)) return true;
  return naming_file(input, [&] {
    InputFile file(input);
    return !file.peek().starts_with('\x08') &&
           file.peek().find(R"("model_type")") != std::string::npos;
  });
}

Warn warning_about(const std::filesystem::path& path, Warn warn) {
  return [path, warn = std::move(warn)](const std::string& warning) {
    if (warn) warn(fmt::format("{}: {}", path.string(), warning));
  };
}

// Collective. Adds what the file says to the request's options.
GivenLayout layout_of_file(const std::filesystem::path& path, SolveRequest& request,
                           const Communicator& ranks) {
  const Warn warn = warning_about(path, ranks.rank() == 0 ? request.on_warning : Warn());
  ProblemOptions& problem = request.problem;
  StatedLaunch stated;
  read_on_every_rank(path, ranks,
                     [&](InputFile& file) { stated = read_launcher_file(file, problem, warn); });
  ranks.fail_together([&] {
    if (request.plan_path) expect_different(*request.plan_path, path, "the launcher's file");
    if (!is_config_file(input_file_at(request.input))) return;
    problem.dimensions["batch"] = stated.batch;
    if (stated.sequence) problem.dimensions["sequence"] = *stated.sequence;
  });
  problem.step = stated.step;
  return {stated.recipe, recipe_text(stated.recipe), path, stated};
}

void expect_stated_batch(const StatedLaunch& stated, const Launch& launch) {
  if (stated.batch != launch.batch) {
    throw InputError(fmt::format("its batch is {}, but the model's is {}; make them agree",
                                 stated.batch, launch.batch));
  }
  if (stated.sequence.value_or(launch.sequence) != launch.sequence) {
    throw InputError(fmt::format("its sequence is {}, but the model's is {}; make them agree",
                                 stated.sequence.value_or(0), launch.sequence));
  }
}

void warn_of_broken_rule(const ModelPlan& plan, const Warn& warn) {
  const Launch& launch = plan.launch.value();
  if (!launch.launcher) return;
  const LauncherRules& rules = rules_of(*launch.launcher);
  const Job job{launch.model.get(), launch.batch, launch.sequence, plan.deployment};
  if (const auto refusal = rules.refusal_of(job)) return warn(*refusal);
  const std::string_view rule = rules.broken_rule(job, launch.recipe.value());
  if (!rule.empty()) warn(fmt::format("{} cannot run this layout: {}", rules.title, rule));
}

// The search is only a glance, unless the user gives it limits.
SolveRequest with_search_for_best(SolveRequest request, const GivenRecipe& recipe) {
  constexpr double kSeconds = 5;
  if (request.problem.cost_model != CostModel::time) {
    throw InputError("a prediction is one of step times; leave out --cost-model");
  }
  request.problem.devices = recipe.device_count();
  SearchOptions& search = request.search;
  if (!search.time_limit_seconds && !search.rounds) search.time_limit_seconds = kSeconds;
  return request;
}

Plan plan_of_layout(const PlannerInput& input, const GivenLayout& layout,
                    const ResolvedRequest& request) {
  const std::filesystem::path source = layout.path.value_or(request.input);
  return naming_file(source, [&] {
    if (const auto& config = input.graph->config(); config && layout.stated) {
      expect_same_shape(layout.stated->shape, *config, warning_about(source, request.on_warning));
    }
    const Prediction prediction = predict(input, layout.recipe);
    for (const std::string& warning : prediction.model->warnings()) request.on_warning(warning);
    Plan plan = plan_of(prediction, input, layout.text);
    const ModelPlan& model = std::get<ModelPlan>(plan.content);
    if (layout.stated) expect_stated_batch(*layout.stated, model.launch.value());
    warn_of_broken_rule(model, request.on_warning);
    return plan;
  });
}

Plan predicted_plan(const ResolvedRequest& request, const GivenLayout& layout, SolverMemo& memo,
                    const Communicator& ranks) {
  const Clock::time_point start = Clock::now();
  const Instance& instance = memo.instance.emplace(request.input, request.problem, ranks);
  for (const std::string& warning : instance.warnings()) request.on_warning(warning);
  Plan plan;
  ranks.fail_together([&] { plan = plan_of_layout(*instance.model(), layout, request); });
  std::get<ModelPlan>(plan.content).run_options = request.training_run;
  plan.run.seconds = seconds_since(start);
  plan.run.threads = request.threads;
  return plan;
}

}  // namespace

Report predict_recipe(const PredictRequest& request, const Communicator& ranks) {
  SolveRequest solve = request.solve;
  if (solve.problem.devices == ProblemOptions::kFewestDevices) {
    throw InputError("a recipe has its own number of devices; leave out --devices fewest");
  }
  const GivenLayout layout = request.launcher_file
                                 ? layout_of_file(*request.launcher_file, solve, ranks)
                                 : layout_of_text(request.recipe.value(), solve.problem);
  const ResolvedRequest resolved = resolve(with_search_for_best(solve, layout.recipe), ranks);
  SolverMemo memo;
  const Plan plan =
      on_threads(resolved.threads, [&] { return predicted_plan(resolved, layout, memo, ranks); });
  std::string summary = summarise(plan) + "\n";
  if (!has_plan(plan.status)) summary += fmt::format("It does not fit: {}.\n", plan.reason);
  keeping_summary(summary, [&] {
    ranks.fail_together([&] {
      if (ranks.rank() == 0 && resolved.plan_path) write_plan(plan, *resolved.plan_path);
    });
  });
  return {plan.status, summary + compare_with_free_plan(plan, resolved, memo, ranks)};
}

}  // namespace shardwright
