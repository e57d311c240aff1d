#include "planner/saved_plans.h"

#include <cmath>
#include <utility>

#include "plan/time/breakdown.h"
#include "plan/time/choices.h"
#include "planner/formulation.h"
#include "planner/plan_search.h"
#include "planner/real_cost.h"
#include "planner/solutions.h"
#include "stack/versions.h"

namespace shardwright {
namespace {

bool is_in_range(const PricedModel& model, std::span<const Strategy> strategies) {
  if (strategies.size() != model.node_count()) return false;
  for (NodeId node = 0; node < strategies.size(); ++node) {
    if (strategies[node] >= model.strategy_count(node)) return false;
  }
  return true;
}

// The first release searched the problem without a memory limit if that problem's optimum fitted.
// It offered the strategies that do not recompute, which come first in each list, so their numbers
// are the same in both problems. Only the ties have to be undone.
std::optional<Solution> untied_plan(const PricedModel& model, Solution saved,
                                    const Communicator& ranks) {
  const Formulation formulation(model);
  if (saved.strategies.size() != formulation.source().topology().node_count) return std::nullopt;
  saved = formulation.in_model(std::move(saved));
  return is_plan_of(model, saved, ranks) ? std::optional(std::move(saved)) : std::nullopt;
}

bool have_same_problem(const PricedModel& one, const PricedModel& other) {
  const auto bytes_of = [](const PricedModel& model) {
    Buffer bytes;
    pack(build_whole(Formulation(model).source()), bytes);
    return bytes;
  };
  return one.timed() == nullptr || bytes_of(one) == bytes_of(other);
}

Solution in_todays_terms(const Solution& saved, const PricedModel& released,
                         const PricedModel& today) {
  if (have_same_problem(released, today)) return saved;
  if (!has_plan(saved.status)) return nothing_found();
  ModelPlan described{released.deployment(), {}};
  released.describe(saved.strategies, Communicator(), described);
  std::vector<Strategy> strategies = today.recognise(described.sharding, Communicator());
  const Cost cost = rounded_cost_of(*today.timed(), strategies);
  return {Status::feasible, std::move(strategies), cost, 0, ""};
}

// Nothing, if the saved plan is not one of this configuration.
std::optional<Solution> migrate_to(Deployment deployment, const Solution& saved,
                                   const PlannerInput& input, const Communicator& ranks) {
  const int version = std::exchange(deployment.version, kAsFirstReleased);
  std::unique_ptr<PricedModel> released;
  std::optional<Solution> solution = saved;
  try {
    ranks.fail_together([&] { released = input.price(deployment); });
    if (released->infeasibility_reason())
      return has_plan(saved.status) ? std::nullopt : std::optional(nothing_found());
    if (has_plan(saved.status)) solution = untied_plan(*released, saved, ranks);
  } catch (const InputError&) {
    return std::nullopt;  // The first release passed over the configurations that it refused.
  }
  if (!solution) return std::nullopt;
  deployment.version = version;
  return in_todays_terms(*solution, *released, *input.price(deployment));
}

}  // namespace

bool is_plan_of(const PricedModel& model, const Solution& solution, const Communicator& ranks) {
  if (!is_in_range(model, solution.strategies)) return false;
  if (const TimeModel* timed = model.timed()) {
    return with_real_cost(*timed, solution, ranks).cost == solution.cost &&
           break_down(*timed, solution.strategies, ranks).peak_memory() <=
               model.deployment().memory_limit;
  }
  ModelPlan described{model.deployment(), {}};
  const PricedModel::Totals totals = model.describe(solution.strategies, ranks, described);
  const double cost = static_cast<double>(solution.cost) * model.cost_unit();
  return totals.peak_memory <= model.deployment().memory_limit &&
         std::abs(totals.cost - cost) <= model.rounding_of(totals.cost);
}

std::optional<PlannerNode> migrate_first_format(const Solution& saved, const PlannerInput& input,
                                                const ConfigurationSpace& space,
                                                const Communicator& ranks) {
  if (!has_plan(saved.status) && input.has_choice()) return std::nullopt;
  Deployment deployment = input.deployment;
  for (const std::int64_t micro_batches : space.micro_batch_counts()) {
    for (const Mesh& mesh : space.first_meshes()) {
      deployment.mesh = mesh;
      deployment.micro_batches = micro_batches;
      if (std::optional<Solution> solution = migrate_to(deployment, saved, input, ranks)) {
        PlannerNode node{{mesh, micro_batches}};
        node.best = std::move(*solution);
        return node;
      }
    }
  }
  throw InputError(std::string(kOtherPricesComplaint));
}

}  // namespace shardwright
