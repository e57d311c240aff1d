#include <fmt/format.h>

#include <numeric>
#include <random>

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
    ASSERT_GT(chain.patterns_of(1).size(), 1);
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

// Like layers, whose weights all come first, in a random order.
Graph with_shuffled_weights(std::size_t layers) {
  std::vector<TensorId> weights(3 * layers);
  std::vector<std::size_t> order(weights.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::shuffle(order, std::mt19937(1));
  Graph graph;
  TensorId x = graph.add_tensor({"x", {8, 64}, kBfloat16, TensorKind::input});
  for (const std::size_t i : order) {
    weights[i] = graph.add_tensor({fmt::format("w{}", i), i % 3 == 2 ? Shape{64} : Shape{64, 64},
                                   kBfloat16, TensorKind::parameter});
  }
  for (std::size_t layer = 0; layer < layers; ++layer) {
    const auto apply = [&](std::string_view part, std::string_view type,
                           std::vector<TensorId> inputs) {
      const std::string name = fmt::format("layers.{}.{}", layer, part);
      x = graph.add_operator(name, type, std::move(inputs), {name}).outputs[0];
    };
    apply("up", "MatMul", {x, weights[3 * layer]});
    apply("down", "Gemm", {x, weights[3 * layer + 1], weights[3 * layer + 2]});
  }
  graph.add_output(x);
  return graph;
}

TEST(DeepChain, HasOnePatternForLikeLayersInWhateverOrderTheirWeightsCome) {
  const TimeModel model(with_shuffled_weights(40), deployment_on("a=4"));
  EXPECT_EQ(BlockChain(model).patterns.size(), 3);  // The first layer, the last, and all others.
}

}  // namespace
}  // namespace shardwright
