#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "cost/deployment.h"
#include "plan/alternatives.h"
#include "plan/figures.h"
#include "plan/launch.h"
#include "plan/parallelism.h"
#include "plan/pipeline_figures.h"
#include "plan/run.h"
#include "plan/sharding.h"
#include "plan/traffic.h"
#include "plan/training_run.h"
#include "shardwright/status.h"

// The answer, as data. docs/plan-format.md describes each field.
namespace shardwright {

struct Plan;
class TextWriter;

// A plan's cost in the terms of a cost model that does not predict seconds. That model defines
// what it holds.
class CostAccounts {
 public:
  virtual ~CostAccounts() = default;
  // Writes the summary's lines on the cost and the memory.
  virtual void summarise(const Plan& plan, TextWriter& out) const = 0;
};

struct ModelPlan {
  Deployment deployment;
  std::map<std::string, std::int64_t> dimensions;
  std::int64_t tied_count = 0;  // How many choices must follow an earlier one.

  // The choices, and what follows from them. All are empty if there is no plan.
  Sharding sharding = {};
  Traffic traffic = {};
  std::optional<Fusion> fusion = {};
  // The time model fills in these five, and any other cost model fills in `accounts`.
  std::optional<Parallelism> parallelism = {};
  std::optional<Breakdown> breakdown = {};
  std::optional<Throughput> throughput = {};
  std::optional<StepProfile> profile = {};
  std::vector<WholeOperators> whole_operators = {};  // The longest first.
  std::shared_ptr<const CostAccounts> accounts = {};
  std::optional<PipelineFigures> pipeline = {};  // Only with stages.

  // The recipe that `predict` was given. Such a plan has its choices even if it does not fit.
  std::string given_recipe = {};
  std::optional<Launch> launch = {};  // Only from `predict`, and with --for.
  TrainingRunOptions run_options = {};

  // What other searches found.
  std::vector<UniformPlan> baselines = {};
  std::optional<UniformPlan> recipe = {};
  std::vector<RankedConfiguration> configurations = {};  // The chosen one first, then the best.
  // The meshes for which the status and the lower bound hold, if the planner chose the mesh, as in
  // "every mesh of up to 2 axes, and 9 of the 28 with 3".
  std::string coverage = {};
  std::optional<InfeasibilityReport> infeasibility = {};
  std::vector<FrontierPoint> frontier = {};
  // With --devices fewest: no plan fits on fewer devices than this.
  std::optional<std::int64_t> least_devices = {};

  bool is_for_launcher() const { return launch && launch->launcher && !is_given(); }
  // Absent unless there are choices and a number of tokens.
  std::optional<TrainingRun> training_run() const;
  bool is_given() const { return !given_recipe.empty(); }
};

struct ContestPlan {
  std::optional<Bytes> memory_option;  // The user's limit, if it replaces the file's own.
  std::vector<Strategy> strategies = {};
};

// A contest problem's own integer; or seconds, or MindSpore's objective.
using Amount = std::variant<std::int64_t, double>;

inline double to_double(const Amount& amount) {
  return std::visit([](auto value) { return static_cast<double>(value); }, amount);
}

inline double gap_between(const Amount& cost, const Amount& lower_bound) {
  return to_double(cost) > 0 ? 1 - to_double(lower_bound) / to_double(cost) : 0;
}

struct Plan {
  Status status = Status::unknown;
  std::string reason;  // Why there is no plan.
  Amount cost;         // The cost and the peak are set only if there are choices.
  Amount lower_bound;  // Set unless the status is infeasible.
  Bytes peak_memory = 0;
  Bytes memory_limit = kNoMemoryLimit;
  std::variant<ContestPlan, ModelPlan> content;
  Run run;

  // Whether it has strategies, a cost and a peak.
  bool has_choices() const {
    const auto* model = std::get_if<ModelPlan>(&content);
    return has_plan(status) || (model != nullptr && model->is_given());
  }
};

std::string_view name_of(Status status);

}  // namespace shardwright
