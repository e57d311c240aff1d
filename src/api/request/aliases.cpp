#include "api/request/aliases.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <optional>

#include "io/settings/cluster_file.h"
#include "io/settings/option_forms.h"
#include "io/settings/problem_options.h"
#include "mindspore/options/remarks.h"
#include "problem/problem.h"
#include "shardwright/error.h"

namespace shardwright {
namespace {

struct Alias {
  std::string_view name;    // MindSpore's.
  std::string_view option;  // Ours.
};

constexpr Alias kMemory{"device_memory_capacity", "memory"};
constexpr Alias kPhase{"run_phase", "phase"};
constexpr Alias kApproximates{"enable_algo_approxi", "epsilon"};
constexpr Alias kEpsilon{"algo_approxi_epsilon", "epsilon"};
constexpr std::array kAliases{kMemory, kPhase, kApproximates, kEpsilon};

// `meaning` is the value of the field that the alias's value stands for.
template <class Value>
void move_alias(const Alias& alias, MindSporeOptions& options, std::optional<Value> meaning,
                std::optional<Value>& field) {
  if (!options.given().contains(alias.name)) return;
  if (field && field != meaning) {
    throw InputError(fmt::format("--{} contradicts {}={}; give only one of them", alias.option,
                                 alias.name, to_string(options.get(alias.name))));
  }
  field = meaning;
  options.reset(alias.name);
}

}  // namespace

void translate_aliases(ProblemOptions& problem, SearchOptions& search) {
  MindSporeOptions& options = problem.mindspore;
  const OptionValues values = values_of(options, problem.cost_model);
  const auto bytes = static_cast<std::int64_t>(
      std::clamp(values.memory_capacity_bytes, 1.0, static_cast<double>(kLargestMemory)));
  move_alias(kMemory, options, {bytes}, problem.memory_limit_bytes);
  move_alias(kPhase, options, {values.run_phase == 0 ? Phase::training : Phase::inference},
             problem.phase);
  // MindSpore's epsilon has no effect without its switch. It then stays, and draws a warning.
  if (search.epsilon || values.approximates) {
    move_alias(kEpsilon, options, {values.epsilon}, search.epsilon);
  }
  const std::optional<double> epsilon = search.epsilon.value_or(values.epsilon);
  move_alias(kApproximates, options, values.approximates ? epsilon : std::nullopt, search.epsilon);
}

void reset_aliases_of(std::string_view option, MindSporeOptions& options) {
  for (const Alias& alias : kAliases) {
    if (alias.option == option) options.reset(alias.name);
  }
}

MindSporeOptions defining_options(const ProblemOptions& problem) {
  MindSporeOptions options = changed_options(problem.mindspore, problem.cost_model);
  for (const Alias& alias : kAliases) options.reset(alias.name);
  return options;
}

MindSporeOptions with_aliases(const ProblemOptions& problem, const SearchOptions& search) {
  MindSporeOptions options = problem.mindspore;
  if (problem.memory_limit_bytes) options.set(kMemory.name, *problem.memory_limit_bytes);
  if (problem.phase)
    options.set(kPhase.name, std::int64_t{problem.phase == Phase::training ? 0 : 1});
  if (search.epsilon) {
    options.set(kApproximates.name, true);
    options.set(kEpsilon.name, *search.epsilon);
  }
  return options;
}

std::string list_options(ProblemOptions problem, SearchOptions search) {
  expect_in_range(option_rows(search));
  translate_aliases(problem, search);
  if (problem.cost_model == CostModel::time && !problem.memory_limit_bytes) {
    const Cluster cluster = load_cluster(problem.cluster.value_or("h100"));
    problem.memory_limit_bytes =
        stack_of(problem, kCostModelVersion).tensor_limit_on(cluster.memory_bytes);
  }
  return option_listing(with_aliases(problem, search), problem.cost_model);
}

}  // namespace shardwright
