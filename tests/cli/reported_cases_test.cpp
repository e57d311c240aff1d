// What the users of other solvers have run into. Every plan here also passes `check`.
#include "cli/planning.h"

namespace shardwright {
namespace {

using ReportedCases = PlanningTest;

Net linear(std::int64_t batch, std::int64_t from, std::int64_t to) {
  Net net;
  net.input("x", {batch, from}).weight("w", {from, to}).weight("bias", {to});
  return net.op("product", "MatMul", {"x", "w"}).op("y", "Add", {"product", "bias"});
}

TEST_F(ReportedCases, ABiasThatNoAxisDividesIsSplitUnevenlyUnderATightLimit) {
  const Net net = linear(64, 64, 280);
  const std::string mesh = "--mesh a=8,b=8 ";
  ASSERT_EQ(try_solving(write("graph.json", net.text()), mesh + "--memory 100").status, 3);
  const auto least = static_cast<std::int64_t>(figure(plan(), "/shortfall/least_memory"));
  const json::object tight = solve_net(net, fmt::format("{}--memory {}", mesh, least));
  EXPECT_EQ(layout_of(named(tight.at("parameters"), "bias")), "a+b");
  // 280 are cut into 35, and those into 5 at most.
  EXPECT_GE(figure(tight, "/breakdown/memory/weights"), 4 * (280 + 5));
  EXPECT_LE(figure(tight, "/breakdown/memory/weights"), 4 * (64 * 5 + 5));
}

TEST_F(ReportedCases, ADimensionSmallerThanItsAxisStaysWhole) {
  const json::object plan = solve_net(linear(3, 8192, 65536), "--mesh x=8");
  EXPECT_EQ(strategy_of(plan, "product"), "[[1,1],[1,8]]");
}

TEST_F(ReportedCases, AnAxisOfOneDeviceChangesNothing) {
  const Net net = stack(2, 4096, 4096);
  const json::object one = solve_net(net, "--mesh x=1");
  EXPECT_EQ(one.at("status"), "optimal");
  EXPECT_EQ(figure(one, "/breakdown/communication_seconds"), 0);
  const json::object eight = solve_net(net, "--mesh x=1,y=8");
  EXPECT_EQ(eight.at("cost"), solve_net(net, "--mesh y=8").at("cost"));
  EXPECT_LT(figure(eight, "/cost"), figure(one, "/cost") / 4);
}

TEST_F(ReportedCases, ATensorTimesItselfIsReadInOneLayout) {
  const json::object plan =
      solve_net(linear(65536, 1024, 1024).op("square", "Mul", {"y", "y"}), "--mesh x=8");
  EXPECT_EQ(strategy_of(plan, "square"), "[[8,1],[8,1]]");
  EXPECT_EQ(plan.at("status"), "optimal");
}

TEST_F(ReportedCases, TheSumInALossLeavesTheBatchSplit) {
  Net net = linear(65536, 1024, 1024);
  net.op("sum", "ReduceSum", {"y"}, R"("attrs": {"axes": [0, 1]})").op("loss", "Neg", {"sum"});
  EXPECT_EQ(strategy_of(solve_net(net, "--mesh x=8"), "sum"), "[[8,1]]");
}

TEST_F(ReportedCases, ManyEmbeddingsMeetInOneConcat) {
  Net net;
  std::vector<std::string> branches;
  for (int i = 0; i < 24; ++i) {
    const auto name = [&](const char* part) { return fmt::format("{}_{}", part, i); };
    net.input(name("ids"), {8192}, "int64").weight(name("table"), {100'000 * (i + 1), 128});
    net.op(branches.emplace_back(name("rows")), "Gather", {name("table"), name("ids")});
  }
  net.op("joined", "Concat", branches, R"("attrs": {"axis": 1})");
  net.weight("w", {24 * 128, 1024}).op("y", "MatMul", {"joined", "w"});
  const json::object plan = solve_net(net, "--mesh a=4,b=8");
  EXPECT_GT(figure(plan, "/lower_bound"), 0.999 * figure(plan, "/cost"));
  EXPECT_LT(figure(plan, "/breakdown/memory/weights"), 1.1 * 4 * 128 * 30e6 / 32);
}

TEST_F(ReportedCases, AHugeEmbeddingOutputIsSplitToFitTheLimit) {
  Net net;
  net.input("ids", {256, 8192}, "int64")
      .weight("table", {1000, 8192})
      .op("rows", "Gather", {"table", "ids"});
  constexpr double kOutputBytes = 4.0 * 256 * 8192 * 8192;
  const json::object plan = solve_net(net, "--mesh a=4,b=8 --memory 10GiB");
  EXPECT_GE(figure(plan, "/peak_memory"), kOutputBytes / 32);
  EXPECT_EQ(try_solving(path("graph.json"), "--mesh a=4,b=8 --memory 1GiB").status, 3);
  EXPECT_EQ(this->plan().at("status"), "infeasible");
}

TEST_F(ReportedCases, FourAxesDoAtLeastAsWellAsTheTwoThatTheyMakeUp) {
  const auto cost_on = [&](std::string_view mesh) {
    return figure(
        solve(0, llama(2),
              fmt::format("--mesh {} --dim batch=4 --dim sequence=32768 --rounds 5", mesh)),
        "/cost");
  };
  EXPECT_LE(cost_on("a=2,b=2,c=2,d=4"), 1.002 * cost_on("a=4,b=8"));
}

TEST_F(ReportedCases, UnderALimitOnlySomeOfTheIdenticalLayersChange) {
  const std::string options =
      "--mesh x=8 --dim batch=8 --dim sequence=8192 --rounds 60 --gap 0 --pin '*_proj.weight=x,_' ";
  const json::object loose = solve(0, llama(8), options);
  // A layer keeps 1.06 GiB, so this asks for three.
  const auto limit = static_cast<std::int64_t>(figure(loose, "/peak_memory") - 2.9 * (1 << 30));
  const json::object tight = solve(0, llama(8), fmt::format("{}--memory {}", options, limit));
  EXPECT_GT(figure(tight, "/pace/layers_recomputed"), 0);
  EXPECT_LT(figure(tight, "/pace/layers_recomputed"), 5);
  const json::object tied =
      solve(0, llama(8), fmt::format("{}--memory {} --tie-layers", options, limit));
  EXPECT_LT(figure(tight, "/cost"), figure(tied, "/cost"));
}

TEST_F(ReportedCases, TensorParallelismFollowsTheNearAxis) {
  for (const auto& [mesh, near] : {std::pair{"a=8,b=8", "b"}, {"b=8,a=8", "a"}}) {
    const json::object plan = solve(
        0, llama(4), fmt::format("--mesh {} --dim batch=8 --dim sequence=4096 --rounds 10", mesh));
    for (const json::value& op : ending_in(plan.at("operators"), "up_proj")) {
      EXPECT_EQ(layout_of(op.at("outputs").at(0)).substr(4), near) << mesh;
    }
  }
}

}  // namespace
}  // namespace shardwright
