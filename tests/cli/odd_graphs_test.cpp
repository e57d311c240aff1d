// Graphs that no exporter writes, and that must still be planned or refused.
#include "cli/planning.h"

namespace shardwright {
namespace {

using OddGraphs = PlanningTest;
using testing::HasSubstr;

TEST_F(OddGraphs, TheAppendedLossCannotBeWrittenInAFile) {
  Net net;
  net.input("x", {8, 8}).op("y", "shardwright.CrossEntropy", {"x"});
  const Outcome outcome = try_solving(write("graph.json", net.text()), "--mesh a=2");
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.errors, HasSubstr("SoftmaxCrossEntropyLoss"));
}

TEST_F(OddGraphs, ARequiredInputThatIsLeftOutIsRefused) {
  Net net;
  net.input("c", {8}, "bool").input("x", {8}).op("y", "Where", {"c", "", "x"});
  EXPECT_EQ(try_solving(write("graph.json", net.text()), "--mesh a=2").status, 2);
}

TEST_F(OddGraphs, AnOperatorWithoutARuleRunsWholeWhateverItsName) {
  for (const char* type : {"Slice", "ReduceSum", "Squeeze", "FusedMatMul", "ReduceAnyhow"}) {
    Net net;
    net.weight("w", {8, 8}).input("axes", {1}, "int64");
    std::vector<std::string> inputs{"w", "axes"};
    if (type == std::string_view("Slice")) inputs.emplace_back("axes");
    net.op("y", type, inputs, R"("shape": [2, 4, 2])").op("z", "Relu", {"y"});
    for (const char* devices : {"--mesh a=2", "--cost-model mindspore --devices 2"}) {
      const json::object plan = solve_net(net, devices);
      EXPECT_EQ(named(plan.at("operators"), "y").at("type"), type);
      EXPECT_THAT(strategy_of(plan, "y"), testing::StartsWith("[[1,1]")) << type;
    }
  }
}

TEST_F(OddGraphs, AConcatOfHundredsOfInputsIsSplitAlongItsOtherDimension) {
  Net net;
  std::vector<std::string> parts;
  for (int i = 0; i < 300; ++i) net.weight(parts.emplace_back(fmt::format("w{}", i)), {3, 65536});
  net.op("y", "Concat", parts, R"("attrs": {"axis": 0})");
  EXPECT_THAT(strategy_of(solve_net(net, "--mesh a=4"), "y"), testing::StartsWith("[[1,4],[1,4]"));
}

}  // namespace
}  // namespace shardwright
