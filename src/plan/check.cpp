#include "plan/check.h"

#include <fmt/format.h>

#include <cmath>

#include "plan/check_alternatives.h"
#include "problem/evaluate.h"
#include "shardwright/error.h"

namespace shardwright {
namespace {

template <class Number>
void expect_claim(std::string_view field, Number claimed, Number truth) {
  if (claimed == truth) return;
  if constexpr (std::is_floating_point_v<Number>) {
    constexpr double kTolerance = 1e-9;  // Decimal text and the order of sums both round.
    if (std::abs(claimed - truth) <= kTolerance * truth) return;
  }
  throw InputError(fmt::format("it gives {} as {}, but that is {}", field, claimed, truth));
}

void check_memory(const Plan& plan, Bytes peak) {
  if (!has_plan(plan.status) && peak <= plan.memory_limit) {
    throw InputError(fmt::format("its status is {}, but it fits", name_of(plan.status)));
  }
  if (has_plan(plan.status) && peak > plan.memory_limit) {
    throw InputError(
        fmt::format("it needs {} bytes, over its limit of {}", peak, plan.memory_limit));
  }
  expect_claim("peak_memory", plan.peak_memory, peak);
}

template <class Number>
void check_cost(const Plan& plan, Number cost, Number slack) {
  expect_claim("cost", std::get<Number>(plan.cost), cost);
  if (!has_plan(plan.status)) return;
  const auto bound = std::get<Number>(plan.lower_bound);
  if (bound > cost + slack) {
    throw InputError(fmt::format("its lower bound {} is above its own cost {}", bound, cost));
  }
  if (plan.status == Status::optimal && bound < cost - slack) {
    throw InputError(fmt::format(
        "it is called optimal, but its lower bound {} is below its cost {}", bound, cost));
  }
}

}  // namespace

void check_plan(const Problem& problem, const Plan& plan) {
  const std::vector<Strategy>& strategies = std::get<ContestPlan>(plan.content).strategies;
  if (strategies.size() != problem.node_count()) {
    throw InputError(fmt::format("it has {} strategies, but the problem has {} nodes",
                                 strategies.size(), problem.node_count()));
  }
  for (NodeId node = 0; node < problem.node_count(); ++node) {
    if (strategies[node] < problem.strategy_count(node)) continue;
    throw InputError(fmt::format("node {} has strategy {}, but there are only {}", node,
                                 strategies[node], problem.strategy_count(node)));
  }
  const Evaluation evaluation = evaluate(problem, strategies);
  if (evaluation.forbidden_count > 0) {
    throw InputError(fmt::format("{} of its strategies or pairs of them are forbidden",
                                 evaluation.forbidden_count));
  }
  expect_claim("memory_limit", plan.memory_limit, problem.memory_limit);
  check_memory(plan, peak_of(evaluation.memory));
  if (evaluation.cost > kLargestCost) throw InputError("its strategies cost more than 2^62");
  check_cost<Cost>(plan, static_cast<Cost>(evaluation.cost), 0);
}

CheckedPlan check_plan(const PricedModel& model, const Plan& plan, const Communicator& ranks) {
  if (const auto reason = model.infeasibility_reason()) throw InputError(*reason);
  const auto& claimed = std::get<ModelPlan>(plan.content);
  std::vector<Strategy> strategies = model.recognise(claimed.sharding, ranks);
  if (const std::optional<NodeId> node = model.ties().first_breach(strategies)) {
    throw InputError(
        fmt::format("'{}' is sharded unlike what it is tied to", model.name_of(*node)));
  }
  ModelPlan truth{claimed.deployment, claimed.dimensions, model.ties().follower_count()};
  truth.given_recipe = claimed.given_recipe;
  truth.run_options = claimed.run_options;
  const PricedModel::Totals totals = model.describe(strategies, ranks, truth);
  check_memory(plan, totals.peak_memory);
  const double slack = 2 * model.rounding_of(totals.cost);
  check_cost(plan, totals.cost, slack);
  check_alternatives(plan, slack);
  return {std::move(strategies), std::move(truth)};
}

}  // namespace shardwright
