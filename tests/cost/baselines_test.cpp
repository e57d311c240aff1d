#include "cli/planning.h"

namespace shardwright {
namespace {

using Baselines = PlanningTest;

// Two float32 matrices under Adam: 4 bytes of weight, 4 of gradient and 8 of moments for each
// element.
TEST_F(Baselines, ZeroStageOneShardsOnlyTheOptimizerState) {
  constexpr double kElements = 2 * 2048 * 2048;
  const json::object plan = solve_net(stack(2, 8192, 2048), "--mesh data=4,model=2");
  const auto expect = [&](const char* name, double tensor_degree) {
    const json::object& baseline = named(plan.at("baselines"), name);
    EXPECT_EQ(figure(baseline, "/tensor"), tensor_degree) << name;
    EXPECT_EQ(figure(baseline, "/replicate"), 8 / tensor_degree) << name;
    EXPECT_EQ(figure(baseline, "/breakdown/memory/weights"), 4 * kElements / tensor_degree) << name;
    EXPECT_EQ(figure(baseline, "/breakdown/memory/gradients"), 4 * kElements / tensor_degree)
        << name;
    EXPECT_EQ(figure(baseline, "/breakdown/memory/optimizer"), 8 * kElements / 8) << name;
  };
  expect("data parallel + ZeRO-1", 1);
  expect("Megatron", 2);
}

TEST_F(Baselines, NoneClaimsZeroStageOneWhereItIsNotPortable) {
  const json::object plan = solve_net(stack(2, 8192, 2048), "--mesh data=4,model=2 --portable");
  json::array recipes = plan.at("baselines").as_array();
  recipes.push_back(plan.at("recipe"));
  for (const json::value& recipe : recipes) {
    EXPECT_EQ(recipe.at("sharded_optimizer").as_bool(), figure(recipe, "/shard") > 1)
        << recipe.at("name");
  }
}

}  // namespace
}  // namespace shardwright
