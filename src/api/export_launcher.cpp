#include "api/export_launcher.h"

#include <fmt/format.h>

#include <numeric>

#include "base/printable.h"
#include "io/launchers/launch_file.h"
#include "io/stream/input_file.h"
#include "io/stream/output_file.h"
#include "plan/text/text.h"

namespace shardwright {
namespace {

[[noreturn]] void refuse_launch(Launcher launcher, std::string_view cause) {
  throw InputError(fmt::format("{}; plan again with: solve MODEL --devices N --for {}", cause,
                               name_of(launcher)));
}

const ModelPlan& launchable_plan(const Plan& plan, Launcher launcher) {
  const auto* model = std::get_if<ModelPlan>(&plan.content);
  if (model == nullptr) {
    throw InputError("a contest problem has no model to launch; give the plan of a model");
  }
  if (!has_plan(plan.status)) {
    refuse_launch(launcher, fmt::format("it holds no plan that fits: {}", plan.reason));
  }
  if (!model->launch || !model->launch->recipe) {
    refuse_launch(launcher,
                  fmt::format("it comes from a free search, which lays out each operator on its "
                              "own, and {} takes only degrees for the whole model",
                              rules_of(launcher).title));
  }
  return *model;
}

// A plan is a file that anyone can edit, and its time and memory hold only for its own choices.
void expect_recipe_of_plan(const Job& job, const GivenRecipe& recipe, Launcher launcher) {
  const Deployment& deployment = job.deployment;
  const auto expect = [&](bool agrees, std::string_view what) {
    if (agrees) return;
    refuse_launch(launcher, fmt::format("launch.recipe contradicts the plan's {}", what));
  };
  const Schedule schedule = recipe.schedule_for(job.batch);
  expect(recipe.device_count() == deployment.device_count(), "devices");
  expect(recipe.stages == deployment.pipeline.stages, "stages");
  expect(schedule.micro_batches == deployment.micro_batches, "micro-batches");
  expect(recipe.stages == 1 || schedule == deployment.schedule(), "schedule");
  expect(lay_out(recipe).mesh.to_string() == deployment.mesh.to_string(), "mesh");
  expect(recipe.recompute == deployment.recompute, "recomputation");
  if (recipe.stages == 1 || job.model == nullptr) return;
  if (recipe.layers.empty()) refuse_launch(launcher, "the plan's cuts are not between layers");
  expect(recipe.layers.size() == schedule.part_count(), "parts");
  expect(std::reduce(recipe.layers.begin(), recipe.layers.end()) == std::ssize(job.model->layers),
         "layers");
}

void expect_runnable(const Job& job, const GivenRecipe& recipe, Launcher launcher) {
  const LauncherRules& rules = rules_of(launcher);
  if (const auto refusal = rules.refusal_of(job)) throw InputError(*refusal);
  expect_recipe_of_plan(job, recipe, launcher);
  std::string_view rule = rules.broken_rule(job, recipe);
  if (rule.empty() && recipe.has_closest_experts != rules.has_closest_experts &&
      recipe.expert > 1 && recipe.tensor * recipe.context > 1) {
    rule = "it puts the experts on other devices than the plan does";
  }
  if (rule.empty()) return;
  refuse_launch(launcher, fmt::format("{} cannot run this layout: {}", rules.title, rule));
}

void warn_of_other_stack(const ModelPlan& model, Launcher launcher, const Warn& warn) {
  const std::string& stack = model.deployment.stack.name;
  if (model.launch->launcher == launcher || stack.starts_with(name_of(launcher))) return;
  warn(fmt::format(
      "the plan's time and memory were predicted under the stack {}, and may not hold in {}; to "
      "predict them for it, add --for {}",
      stack, rules_of(launcher).title, name_of(launcher)));
}

std::string how_to_start(const Nodes& nodes, const LaunchFile& file) {
  if (nodes.count == 1) return fmt::format("Start it with:\n\n  {}\n", file.command);
  std::string text = fmt::format(
      "On each of {} nodes, set NODE_RANK (from 0) and MASTER_ADDR (node 0's address), and run:"
      "\n\n  {}\n",
      count_text(nodes.count), file.command);
  if (nodes.devices_of_last < nodes.devices_of_each) {
    text += fmt::format("\nOn the last node, give --nproc-per-node {}.\n", nodes.devices_of_last);
  }
  return text;
}

}  // namespace

std::string export_to_launcher(const ExportRequest& request, const Plan& plan, const Warn& warn) {
  const auto launcher = static_cast<Launcher>(request.target);
  const LauncherRules& rules = rules_of(launcher);
  const ModelPlan& model =
      *naming_file(request.plan, [&] { return &launchable_plan(plan, launcher); });
  const Launch& launch = model.launch.value();
  const GivenRecipe& recipe = launch.recipe.value();
  const Job job{launch.model.get(), launch.batch, launch.sequence, model.deployment};
  const LaunchFile file = naming_file(request.plan, [&] {
    expect_runnable(job, recipe, launcher);
    return launch_file(launcher, job, recipe, request.output, warn);
  });
  warn_of_other_stack(model, launcher, warn);
  write_file(request.output, [&](std::ostream& out) { out << file.content; });
  return fmt::format("Wrote {}, for {} on {}: {}.\n{}\n{}\n", printable(request.output.string()),
                     rules.title, plural(recipe.device_count(), "device"),
                     rules.words_for(job, recipe), how_to_start(nodes_of(job, recipe), file),
                     file.to_supply);
}

}  // namespace shardwright
