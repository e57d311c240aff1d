#include "plan/check.h"

#include <fmt/format.h>

#include <cmath>

#include "plan/make_plan.h"
#include "plan/sharding.h"
#include "problem/evaluate.h"
#include "shardwright/error.h"

namespace shardwright {
namespace {

template <class Number>
void expect_claim(std::string_view field, Number claimed, Number truth) {
  if (claimed == truth) return;
  if constexpr (std::is_floating_point_v<Number>) {
    constexpr double kTolerance = 1e-9;  // Of decimal text, and of sums in another order.
    if (std::abs(claimed - truth) <= kTolerance * truth) return;
  }
  throw InputError(fmt::format("it gives {} as {}, but that is {}", field, claimed, truth));
}

void check_memory(const Plan& plan, Bytes peak) {
  if (peak > plan.memory_limit) {
    throw InputError(
        fmt::format("it needs {} bytes, over its limit of {}", peak, plan.memory_limit));
  }
  expect_claim("peak_memory", plan.peak_memory, peak);
}

template <class Number>
void check_cost(const Plan& plan, Number cost, Number slack) {
  expect_claim("cost", std::get<Number>(plan.cost), cost);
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

void check_plan(const TimeModel& model, const Plan& plan) {
  const auto& content = std::get<ModelPlan>(plan.content);
  const Breakdown truth = break_down(model, recognise_sharding(model, content.sharding));
  check_memory(plan, truth.peak_memory());
  check_cost(plan, truth.seconds(), 2 * rounding_seconds(model, truth.seconds()));

  const Breakdown& claimed = content.breakdown;
  expect_claim("the compute time", claimed.compute_seconds, truth.compute_seconds);
  expect_claim("the communication time", claimed.communication_seconds,
               truth.communication_seconds);
  for (std::size_t i = 0; i < kCollectiveCount; ++i) {
    expect_claim(fmt::format("the bytes sent by {}", name_of(static_cast<Collective>(i))),
                 claimed.bytes_sent[i], truth.bytes_sent[i]);
  }
  for (std::size_t i = 0; i < kMemoryKindCount; ++i) {
    expect_claim(fmt::format("the memory of {}", name_of(static_cast<MemoryKind>(i))),
                 claimed.memory[i], truth.memory[i]);
  }
}

}  // namespace shardwright
