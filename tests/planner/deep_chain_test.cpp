#include <fmt/format.h>

#include "planner/formulation.h"
#include "planner/relaxation/relaxation.h"
#include "search/random.h"
#include "support/files.h"
#include "support/models.h"

namespace shardwright {
namespace {

// Residual layers whose inner widths are drawn from `width_count` different ones.
Graph residual_chain(std::size_t layers, std::uint64_t width_count) {
  constexpr std::int64_t kWidth = 2048;
  Random random(layers);
  Graph graph;
  TensorId x = graph.add_tensor({"x", {512, kWidth}, kBfloat16, TensorKind::input});
  for (std::size_t layer = 0; layer < layers; ++layer) {
    const auto apply = [&](std::string_view part, std::string_view type,
                           std::vector<TensorId> inputs) {
      const std::string name = fmt::format("layers.{}.{}", layer, part);
      return graph.add_operator(name, type, std::move(inputs), {name}).outputs[0];
    };
    const auto weight = [&](std::string_view part, Shape shape) {
      return graph.add_tensor({fmt::format("layers.{}.{}.weight", layer, part), std::move(shape),
                               kBfloat16, TensorKind::parameter});
    };
    const std::int64_t inner = 64 + 97 * static_cast<std::int64_t>(random.below(width_count));
    const TensorId up = apply("up", "MatMul", {x, weight("up", {kWidth, inner})});
    x = apply("sum", "Add", {x, apply("down", "MatMul", {up, weight("down", {inner, kWidth})})});
  }
  graph.add_output(x);
  return graph;
}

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
    EXPECT_NEAR(static_cast<double>(rounded_cost_of(model, relaxed.strategies)) * kSecondsPerCost,
                seconds, 1e-6 * seconds);
  }
}

}  // namespace
}  // namespace shardwright
