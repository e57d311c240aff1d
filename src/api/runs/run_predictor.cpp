#include "api/runs/run_predictor.h"

#include <fmt/format.h>
#include <tbb/info.h>
#include <tbb/parallel_for.h>

#include "api/threads.h"
#include "io/input.h"
#include "io/settings/cluster_file.h"
#include "io/settings/option_forms.h"
#include "io/settings/problem_options.h"
#include "io/settings/stack_file.h"
#include "io/stream/output_file.h"

namespace shardwright {

RunPredictor::RunPredictor(const RunsRequest& request) : request_(request) {
  SearchOptions search;
  search.threads = request.threads;
  expect_in_range(option_rows(search));
  if (request.stack) stack_ = load_stack(*request.stack);
  if (request.cluster) cluster_ = load_cluster(*request.cluster);
  if (request.output) {
    expect_different(*request.output, request.table, "the table");
    if (request.cluster && names_cluster_file(*request.cluster)) {
      expect_different(*request.output, *request.cluster, "the cluster");
    }
    if (request.stack && names_stack_file(*request.stack)) {
      expect_different(*request.output, *request.stack, "the stack");
    }
    expect_writable(*request.output);
  }
  file_ = read_runs(request.table);
}

Stack RunPredictor::stack_for(const RunSetting& setting) const {
  if (stack_) return *stack_;
  return find_built_in_stack(setting.stack).value_or(find_built_in_stack(kDefaultStack).value());
}

int RunPredictor::thread_count() const {
  return request_.threads.value_or(tbb::info::default_concurrency());
}

Prediction RunPredictor::predict_row(const RunSetting& setting, const Stack& stack) const {
  if (!setting.refusal.empty()) throw InputError(setting.refusal);
  expect_valid(setting.options);
  Cluster cluster = cluster_ ? *cluster_ : load_cluster(setting.gpu);
  if (setting.gpus_per_node) set_devices_per_host(*setting.gpus_per_node, cluster);
  PlannerInput input;
  input.deployment =
      deployment_of(setting.options, Mesh(), std::move(cluster), stack, kCostModelVersion);
  Input content = read_input(input_file_at(setting.model), setting.options.dimensions);
  if (!std::holds_alternative<Graph>(content)) throw InputError("a contest problem is no model");
  input.graph = as_priced(std::get<Graph>(std::move(content)), input.deployment);
  GivenRecipe recipe = setting.recipe;
  // Software that gathers activations again does so because it splits the sequence.
  if (!setting.states_sequence_parallel) recipe.is_sequence_parallel = stack.regathers_activations;
  return predict(input, recipe);
}

std::vector<std::string> RunPredictor::predict_all(const std::optional<Stack>& stack,
                                                   const Visit& visit) const {
  std::vector<std::string> refusals(file_.runs.size());
  const auto price_row = [&](std::size_t row) {
    const RunSetting& setting = file_.runs[row].setting;
    try {
      visit(row, predict_row(setting, stack ? *stack : stack_for(setting)));
    } catch (const InputError& error) {
      refusals[row] = error.what();
    }
  };
  on_threads(thread_count(), [&] {
    // A thread that waits within one row must not begin another, or the models would pile up.
    tbb::parallel_for(std::size_t{0}, refusals.size(), [&](std::size_t row) {
      tbb::this_task_arena::isolate([&] { price_row(row); });
    });
  });
  return refusals;
}

void RunPredictor::warn_of(const std::vector<std::string>& refusals, const Warn& warn) const {
  constexpr std::int64_t kMostWarnings = 5;
  std::int64_t count = 0;
  for (std::size_t row = 0; row < refusals.size(); ++row) {
    if (refusals[row].empty() || ++count > kMostWarnings) continue;
    warn(fmt::format("{}: line {} is left out: {}", request_.table.string(), file_.runs[row].line,
                     refusals[row]));
  }
  if (count > kMostWarnings) warn(fmt::format("{} more rows are left out", count - kMostWarnings));
}

}  // namespace shardwright
