#include "api/request/options.h"

#include <fmt/format.h>

#include "cost/training.h"
#include "io/settings/cluster_file.h"
#include "mindspore/options/remarks.h"
#include "problem/problem.h"
#include "shardwright/error.h"

namespace shardwright {
namespace {

constexpr std::string_view kMemory = "device_memory_capacity";
constexpr std::string_view kPhase = "run_phase";
constexpr std::string_view kApproximates = "enable_algo_approxi";
constexpr std::string_view kEpsilon = "algo_approxi_epsilon";

template <class Value>
void take(const MindSporeOptions& options, std::string_view name, std::optional<Value> value,
          std::string_view flag, std::optional<Value>& field) {
  if (!options.given().contains(name)) return;
  if (field && field != value) {
    throw InputError(fmt::format("{} contradicts {}={}; give only one of them", flag, name,
                                 to_string(options.get(name))));
  }
  field = value;
}

}  // namespace

void reconcile(ProblemOptions& problem, SearchOptions& search) {
  const MindSporeOptions& options = problem.mindspore;
  const OptionValues values = values_of(options, problem.cost_model);
  const auto bytes = static_cast<std::int64_t>(
      std::clamp(values.memory_capacity_bytes, 1.0, static_cast<double>(kLargestMemory)));
  take(options, kMemory, {bytes}, "--memory", problem.memory_limit_bytes);
  take(options, kPhase, {values.run_phase == 0 ? Phase::training : Phase::inference}, "--phase",
       problem.phase);
  if (search.epsilon || values.approximates) {
    take(options, kEpsilon, {values.epsilon}, "--epsilon", search.epsilon);
  }
  const std::optional<double> epsilon = search.epsilon.value_or(values.epsilon);
  take(options, kApproximates, values.approximates ? epsilon : std::nullopt, "--epsilon",
       search.epsilon);

  if (problem.phase)
    problem.mindspore.set(kPhase, std::int64_t{problem.phase == Phase::training ? 0 : 1});
  if (problem.memory_limit_bytes) problem.mindspore.set(kMemory, *problem.memory_limit_bytes);
  if (search.epsilon) {
    problem.mindspore.set(kApproximates, true);
    problem.mindspore.set(kEpsilon, *search.epsilon);
  }
}

MindSporeOptions defining_options(const ProblemOptions& problem) {
  MindSporeOptions options = changed_options(problem.mindspore, problem.cost_model);
  for (const std::string_view alias : {kMemory, kPhase, kApproximates, kEpsilon})
    options.reset(alias);
  return options;
}

std::string list_options(ProblemOptions problem, SearchOptions search) {
  reconcile(problem, search);
  if (problem.cost_model == CostModel::time && !problem.memory_limit_bytes) {
    problem.mindspore.set(kMemory, load_cluster(problem.cluster.value_or("h100")).memory_bytes);
  }
  return option_listing(problem.mindspore, problem.cost_model);
}

}  // namespace shardwright
