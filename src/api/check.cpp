#include "plan/check.h"

#include <fmt/format.h>

#include "api/commands.h"
#include "io/input.h"
#include "io/input_file.h"
#include "io/plan_file.h"
#include "plan/summary.h"
#include "shardwright/text.h"

namespace shardwright {
namespace {

void check_against(Input input, const Plan& plan) {
  const auto* model = std::get_if<ModelPlan>(&plan.content);
  auto* problem = std::get_if<Problem>(&input);
  if ((model == nullptr) == (problem == nullptr)) {
    throw InputError("one of them is for a model, and the other for a contest problem");
  }
  if (model != nullptr) {
    check_plan(TimeModel(std::get<Graph>(std::move(input)), model->deployment), plan);
  } else {
    problem->memory_limit =
        std::get<ContestPlan>(plan.content).memory_option.value_or(problem->memory_limit);
    check_plan(*problem, plan);
  }
}

}  // namespace

Report run_check(const std::filesystem::path& input_path, const std::filesystem::path& plan_path) {
  const Plan plan = read_plan(plan_path);
  if (!has_plan(plan.status)) {
    // There is nothing to compare the input with, but a wrong path is still bad usage.
    naming_file(input_path, [&] { return InputFile(input_path); });
    return {plan.status, fmt::format("There is no plan to check ({}): {}.\n", name_of(plan.status),
                                     printable(plan.reason))};
  }
  const auto* model = std::get_if<ModelPlan>(&plan.content);
  Input input =
      read_input(input_path, model != nullptr ? model->dimensions : ModelPlan().dimensions);
  try {
    check_against(std::move(input), plan);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{} is not a true plan for {}: {}; solve again for one that is",
                                 plan_path.string(), input_path.string(), error.what()));
  }
  const std::string cost = model == nullptr
                               ? "cost " + amount_text(plan.cost)
                               : fmt::format("predicted step time {} on {}", amount_text(plan.cost),
                                             printable(model->deployment.mesh.to_string()));
  const std::string limit =
      plan.memory_limit == kNoMemoryLimit ? "no limit" : fmt::format("limit {}", plan.memory_limit);
  return {plan.status, fmt::format("The plan is valid: {}; peak memory {} bytes, {}.\n", cost,
                                   plan.peak_memory, limit)};
}

}  // namespace shardwright
