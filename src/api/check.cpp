#include "plan/check.h"

#include <fmt/format.h>

#include "api/commands.h"
#include "base/printable.h"
#include "io/input.h"
#include "io/plan/plan_file.h"
#include "io/stream/input_file.h"
#include "mindspore/price_model.h"
#include "plan/text/text.h"

namespace shardwright {
namespace {

void check_against(Input input, const PlanFile& file) {
  const Plan& plan = file.plan();
  const auto* model = std::get_if<ModelPlan>(&plan.content);
  auto* problem = std::get_if<Problem>(&input);
  if ((model == nullptr) == (problem == nullptr)) {
    throw InputError("one of them is for a model, and the other for a contest problem");
  }
  if (model != nullptr) {
    file.expect_claims_of(
        check_plan(*price_model(as_priced(std::get<Graph>(std::move(input)), model->deployment),
                                model->deployment),
                   plan));
  } else {
    problem->memory_limit =
        std::get<ContestPlan>(plan.content).memory_option.value_or(problem->memory_limit);
    check_plan(*problem, plan);
  }
}

std::string cost_text(const Plan& plan) {
  const auto* model = std::get_if<ModelPlan>(&plan.content);
  if (model == nullptr) return "cost " + count_text(std::get<Cost>(plan.cost));
  const Mesh& mesh = model->deployment.mesh;
  return model->deployment.cost_model == CostModel::time
             ? fmt::format("predicted step time {} on {}", seconds_text(to_double(plan.cost)),
                           printable(mesh.to_string()))
             : fmt::format("objective {} on {}", number_text(to_double(plan.cost)),
                           plural(mesh.device_count(), "device"));
}

}  // namespace

void expect_true_plan(InputFile& input, const std::filesystem::path& input_path,
                      const PlanFile& file, const std::filesystem::path& plan_path) {
  const auto* model = std::get_if<ModelPlan>(&file.plan().content);
  Input content = naming_file(input_path, [&] {
    return read_input(input, model != nullptr ? model->dimensions : ModelPlan().dimensions);
  });
  try {
    check_against(std::move(content), file);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{} is not a true plan for {}: {}; solve again for one that is",
                                 plan_path.string(), input_path.string(), error.what()));
  }
}

Report run_check(const std::filesystem::path& input_path, const std::filesystem::path& plan_path) {
  const PlanFile file = PlanFile::open(plan_path);
  const Plan& plan = file.plan();
  const std::filesystem::path path = input_file_at(input_path);
  InputFile input = naming_file(path, [&] { return InputFile(path); });
  if (!has_plan(plan.status)) {
    return {plan.status, fmt::format("There is no plan to check ({}): {}.\n", name_of(plan.status),
                                     printable(plan.reason))};
  }
  expect_true_plan(input, path, file, plan_path);
  const std::string limit =
      plan.memory_limit == kNoMemoryLimit ? "no limit" : fmt::format("limit {}", plan.memory_limit);
  return {plan.status, fmt::format("The plan is valid: {}; peak memory {} bytes, {}.\n",
                                   cost_text(plan), plan.peak_memory, limit)};
}

}  // namespace shardwright
