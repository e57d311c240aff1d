#include "cli/solving.h"

// Each option is tested in a run whose outcome it changes.

#include <fmt/ranges.h>

namespace shardwright {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class OptionEffects : public SolvingTest {
 protected:
  std::string strategy(const Net& net, const std::string& options, const char* op = "h.0.mm") {
    return strategy_of(solve_on(8, net, options), op);
  }
  std::string timed_strategy(const Net& net, const std::string& options,
                             const char* op = "h.0.mm") {
    return strategy_of(solve(net, "--mesh a=2,b=4 " + options + kFlatRates), op);
  }
  double cost(const Net& net, const std::string& options) {
    return number(solve_on(8, net, options).at("cost"));
  }
  static std::string groups_in(const json::object& plan) {
    std::string groups;
    for (const json::value& weight : plan.at("parameters").as_array()) {
      groups += serialize(weight.at("fusion_group"));
    }
    return groups;
  }
};

// Data parallelism reads the least here, but has the most gradient to all-reduce.
TEST_F(OptionEffects, WeightsMoveTheChoiceBetweenDataAndModel) {
  const Net net = stack(1, 1024, 64);
  EXPECT_EQ(strategy(net, ""), "[[8,1],[1,1]]");
  EXPECT_EQ(strategy(net, "--set costmodel_alpha=0.001"), "[[1,1],[1,8]]");
  EXPECT_EQ(strategy(net, "--set costmodel_beta=1e6"), "[[1,1],[1,8]]");
  EXPECT_EQ(strategy(net, "--set costmodel_gamma=1"), "[[1,1],[1,8]]");
  EXPECT_EQ(strategy(net, "--set costmodel_gamma=1 --set run_phase=1"), "[[8,1],[1,1]]");
}

// 4096 bytes of computation, and 1024 to all-reduce.
TEST_F(OptionEffects, RefinementPricesSmallAndLargeTransfers) {
  const Net net = Net()
                      .input("x", {16, 256})
                      .input("y", {256, 16})
                      .pinned("mm", "MatMul", {"x", "y"}, "[[1,8],[8,1]]");
  EXPECT_EQ(cost(net, ""), 5120 + 400 * 3072);
  EXPECT_EQ(cost(net, "--set costmodel_communi_const=7"), 5120 + 400 * 7);
  EXPECT_EQ(cost(net, "--set costmodel_communi_threshold=1024"), 5120 + 400 * 3072);
  EXPECT_EQ(cost(net, "--set costmodel_communi_threshold=1023"), 5120 + 400 * 2048);
  EXPECT_EQ(cost(net, "--set costmodel_communi_threshold=0 --set costmodel_communi_bias=6"),
            5120 + 400 * 1030);
}

TEST_F(OptionEffects, CapacityShardsTheWeight) {
  const Net net = stack(1, 64, 256);
  EXPECT_EQ(strategy(net, "--set costmodel_gamma=0"), "[[1,1],[1,8]]");
  EXPECT_EQ(strategy(net, "--set device_memory_capacity=90000"), "[[1,2],[2,4]]");
  EXPECT_EQ(solve_on(8, net, "--set device_memory_capacity=1000").at("status"), "infeasible");
}

TEST_F(OptionEffects, FullUseOfDevicesRulesOutFewer) {
  const Net net = Net().input("x", {4, 3}).op("op", "ReLU", {"x"});
  EXPECT_EQ(strategy(net, "", "op"), "[[1,1]]");
  EXPECT_EQ(strategy(net, "--set fully_use_devices=false", "op"), "[[4,1]]");
  const Net tiny = stack(1, 1, 8);
  EXPECT_EQ(timed_strategy(tiny, "--phase inference", "h.0.act"), "[[1,8]]");
  const Net narrow = Net().input("x", {4, 1}).op("op", "ReLU", {"x"});
  EXPECT_EQ(timed_strategy(narrow, "--phase inference", "op"), "[[4,1]]");
  EXPECT_EQ(timed_strategy(narrow, "--phase inference --set fully_use_devices=true", "op"),
            "[[1,1]]");
}

TEST_F(OptionEffects, AlignmentRulesOutThinSlices) {
  const std::string aligned = "--set tensor_slice_align_enable=true ";
  const Net thin = Net().input("x", {32, 64}).input("y", {64, 16}).op("op", "MatMul", {"x", "y"});
  EXPECT_EQ(strategy(thin, "", "op"), "[[4,1],[1,2]]");
  EXPECT_EQ(strategy(thin, aligned, "op"), "[[2,4],[4,1]]");
  EXPECT_EQ(strategy(thin, aligned + "--set tensor_slice_align_size=8", "op"), "[[4,1],[1,2]]");
  const Net net = Net().input("x", {64, 32}).input("y", {32, 32}).op("op", "MatMul", {"x", "y"});
  EXPECT_NE(timed_strategy(net, "", "op"), "[[2,1],[1,1]]");
  EXPECT_EQ(timed_strategy(net, aligned + "--set tensor_slice_align_size=32", "op"),
            "[[2,1],[1,1]]");
  const json::object none = solve(net, "--mesh a=2 --set tensor_slice_align_size=64 " + aligned);
  EXPECT_THAT(serialize(none.at("reason")),
              AllOf(HasSubstr("'op'"), HasSubstr("tensor_slice_align")));
}

// The Softmax needs whole rows, and there is only one.
TEST_F(OptionEffects, FollowingKeepsATensorInPlace) {
  const std::string follow = "--set elementwise_op_strategy_follow=true";
  const Net net =
      Net().input("x", {1, 1 << 26}).op("op", "Exp", {"x"}).op("max", "Softmax", {"op"});
  EXPECT_EQ(strategy(net, "--set costmodel_beta=1e-3", "op"), "[[1,8]]");
  EXPECT_EQ(strategy(net, "--set costmodel_beta=1e-3 " + follow, "op"), "[[1,1]]");

  const Net timed = Net()
                        .input("x", {1, 8192})
                        .weight("w", {8192, 8192})
                        .op("mm", "MatMul", {"x", "w"})
                        .op("op", "Exp", {"mm"})
                        .weight("w2", {8192, 8192})
                        .op("next", "MatMul", {"op", "w2"});
  const auto moves_after_op = [&](const std::string& options) {
    const json::object plan =
        solve(timed, "--mesh a=8 --phase inference --pin w*=_,a --pin next=_,a " + options);
    return serialize(plan.at("edges")).find(R"("tensor":"op")") != std::string::npos;
  };
  EXPECT_TRUE(moves_after_op(""));
  EXPECT_FALSE(moves_after_op(follow));
}

TEST_F(OptionEffects, SingleLoopTiesLayersAndCountsThemAll) {
  const Net net = stack(2, 2048, 256);
  const json::object loose = solve_on(8, net);
  EXPECT_EQ(loose.at("tied"), 2);
  EXPECT_EQ(loose.at("cost"), solve_on(8, net, "--set dp_algo_single_loop=false").at("cost"));
  EXPECT_EQ(loose.at("peak_memory"), 5 * 262144);

  // Cutting the first weight by columns and the second by rows saves a redistribution.
  const Net wide = stack(2, 8, 512);
  const json::object free =
      solve_on(8, wide, "--set costmodel_beta=1 --set dp_algo_single_loop=false");
  const json::object tied = solve_on(8, wide, "--set costmodel_beta=1 --tie-layers");
  EXPECT_NE(strategy_of(free, "h.0.mm"), strategy_of(free, "h.1.mm"));
  EXPECT_EQ(strategy_of(tied, "h.0.mm"), strategy_of(tied, "h.1.mm"));
  EXPECT_LT(number(free.at("cost")), number(tied.at("cost")));
  EXPECT_THAT(summary, HasSubstr("dp_algo_single_loop"));
}

// Untied, the layers alternate between columns and rows.
TEST_F(OptionEffects, SingleLoopTiesLayersUnderTheTimeModel) {
  const Net net = stack(4, 64, 8192);
  const json::object free = solve(net, "--mesh a=8");
  const json::object tied = solve(net, "--mesh a=8 --tie-layers");
  EXPECT_NE(strategy_of(free, "h.0.mm"), strategy_of(free, "h.1.mm"));
  for (const char* op : {"h.1.mm", "h.2.mm", "h.3.mm"}) {
    EXPECT_EQ(strategy_of(tied, op), strategy_of(tied, "h.0.mm"));
  }
  EXPECT_LT(number(free.at("cost")), number(tied.at("cost")));
}

TEST_F(OptionEffects, MultiSubgraphsTiesClones) {
  Net net;
  net.input("x", {64, 64}).input("x again", {64, 64});
  net.op("a", "ReLU", {"x"}).pinned("by rows", "Neg", {"a"}, "[[8,1]]");
  net.op("b", "ReLU", {"x again"}).pinned("by columns", "Exp", {"b"}, "[[1,8]]");
  const json::object free = solve_on(8, net);
  const json::object tied = solve_on(8, net, "--set multi_subgraphs=true");
  EXPECT_NE(strategy_of(free, "a"), strategy_of(free, "b"));
  EXPECT_EQ(strategy_of(tied, "a"), strategy_of(tied, "b"));
}

// Six layers of equal computation, whose weights have 4096 elements.
TEST_F(OptionEffects, FusionOptionsRegroupTheGradients) {
  const auto groups = [&](const std::vector<std::string>& settings) {
    return groups_in(
        solve_on(8, stack(6, 1024, 64),
                 fmt::format("--set costmodel_allreduce_fusion_{}",
                             fmt::join(settings, " --set costmodel_allreduce_fusion_"))));
  };
  EXPECT_EQ(groups({"algorithm=1", "times=2"}), "122222");
  EXPECT_EQ(groups({"algorithm=1", "times=3"}), "122233");
  EXPECT_EQ(groups({"algorithm=1", "times=2", "tail_percent=0.5"}), "111222");
  const auto timed = [&](const char* change) {
    return groups({"algorithm=2", "tail_time=5001", "allreduce_inherent_time=1",
                   "allreduce_bandwidth=1", "computation_time_parameter=0.1", change});
  };
  // The first budget of 5000 elements takes two weights. Each layer's depth of 81920 then buys 8191
  // more, of which the deepest weight takes its share again.
  EXPECT_EQ(timed("algorithm=2"), "112345");
  EXPECT_EQ(timed("tail_time=9001"), "111222");
  EXPECT_EQ(timed("allreduce_bandwidth=0.25"), "111112");
  EXPECT_EQ(timed("computation_time_parameter=1"), "112222");
  EXPECT_EQ(timed("allreduce_inherent_time=2000"), "122222");
  EXPECT_THAT(error_of([&] { groups({"algorithm=2"}); }), HasSubstr("tail_time must be"));
}

TEST_F(OptionEffects, EpsilonNarrowsTheSearchAndKeepsAValidBound) {
  const Net net = stack(6, 256, 512);
  const std::string problem =
      "--set dp_algo_single_loop=false --set fully_use_devices=false --memory 1500000 ";
  const json::object exact = solve_on(64, net, problem);
  ASSERT_GT(number(exact.at("lower_bound")), 0.9999 * number(exact.at("cost")));
  const auto narrowed = [&](const std::string& options) {
    json::object plan = solve_on(64, net, problem + options);
    EXPECT_LE(number(plan.at("lower_bound")), number(exact.at("cost")));
    EXPECT_GE(number(plan.at("cost")), number(exact.at("lower_bound")));
    return plan.at("run").at("eliminations");
  };
  const std::string on = "--set enable_algo_approxi=true ";
  EXPECT_NE(narrowed(on + "--set algo_approxi_epsilon=1"), exact.at("run").at("eliminations"));
  EXPECT_EQ(narrowed(on + "--set algo_approxi_epsilon=1"), narrowed("--epsilon 1"));
  EXPECT_EQ(narrowed("--set algo_approxi_epsilon=1"), exact.at("run").at("eliminations"));
}

TEST_F(OptionEffects, SimplificationDropsStrategiesButNotTheOptimum) {
  const json::object with = solve_on(8, stack(2, 64, 64));
  const json::object without = solve_on(8, stack(2, 64, 64), "--set costmodel_simplify_cal=false");
  EXPECT_GT(with.at("run").at("strategies_dominated").as_int64(), 0);
  EXPECT_EQ(without.at("run").at("strategies_dominated"), 0);
  EXPECT_EQ(with.at("cost"), without.at("cost"));
}

TEST_F(OptionEffects, ThoseWithoutOneDrawAWarning) {
  const Net net = stack(1, 64, 64);
  solve(net, "--mesh a=2 --set costmodel_beta=400 --set fully_use_devices=true");
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("costmodel_beta has no effect under the time")));
  solve_on(8, net, "--set costmodel_beta=50");
  EXPECT_THAT(warnings, IsEmpty());
  for (const auto& [options, warning] :
       {std::pair{"--set tensor_slice_align_size=8", "without tensor_slice_align_enable"},
        {"--set costmodel_gamma=0.5 --phase inference", "without training"},
        {"--set costmodel_allreduce_fusion_algorithm=1", "times >= 2"},
        {"--set triangle_star_strategy_overwrite=false", "no effect"},
        {"--cluster h100", "only the number of devices"}}) {
    solve_on(8, net, options);
    EXPECT_THAT(warnings, ElementsAre(HasSubstr(warning)));
  }
}

}  // namespace
}  // namespace shardwright
