#include "plan/time/choices.h"
#include "planner/formulation.h"
#include "planner/relaxation/relaxation.h"
#include "support/files.h"
#include "support/models.h"

namespace shardwright {
namespace {

// Each layer hands on one tensor, so the chain is no weaker than the model. With few widths all
// patterns are kept, and with many they are dropped and solved again.
TEST(DeepChain, HasTheOptimumThatTheSearchProves) {
  for (const std::uint64_t width_count : {1, 3, 400}) {
    const TimeModel model(residual_chain(700, width_count), deployment_on("a=4"));
    const BlockChain chain(model);
    ASSERT_GT(chain.patterns_of(chain.blocks[1]).size(), 1);
    const ChainRelaxation relaxed = relax(model, chain, {.passes = 1, .update = 1}, {});
    const Solution searched =
        Formulation(model, without_memory_limit(model)).solve({.rounds = 20}, {}, {}).solution;
    ASSERT_EQ(searched.status, Status::optimal);
    const double seconds = static_cast<double>(searched.cost) * kSecondsPerCost;
    EXPECT_NEAR(relaxed.cost, seconds, 1e-6 * seconds);
    EXPECT_NEAR(relaxed.prices.cost_of(relaxed.loads_before.back()), seconds, 1e-6 * seconds);
    EXPECT_NEAR(
        static_cast<double>(rounded_cost_of(model, relaxed.strategies_of(chain))) * kSecondsPerCost,
        seconds, 1e-6 * seconds);
  }
}

}  // namespace
}  // namespace shardwright
