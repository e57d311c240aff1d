#include "cli/planning.h"

namespace shardwright {
namespace {

class PinnedTensors : public SolvingTest {
 protected:
  // The Exp is fused into the Softmax, which needs whole rows.
  const Net chain =
      Net().input("x", {4096, 4096}).op("inner", "Exp", {"x"}).op("y", "Softmax", {"inner"});
};

TEST_F(PinnedTensors, StayInsideAKernelThatCanLayThemOutSo) {
  const json::object plan = solve(chain, "--mesh a=2,b=4 --phase inference --pin inner=b,_");
  const json::object& inner = named(plan.at("operators"), "inner");
  EXPECT_EQ(inner.at("fused_into"), "y");
  EXPECT_EQ(layout_of(inner.at("outputs").at(0)), "b,_");
}

TEST_F(PinnedTensors, EndAKernelThatCannot) {
  const json::object plan = solve(chain, "--mesh a=2,b=4 --phase inference --pin inner=a,b");
  EXPECT_FALSE(named(plan.at("operators"), "inner").contains("fused_into"));
  EXPECT_EQ(layout_of(named(plan.at("tensors"), "inner")), "a,b");
}

TEST_F(PinnedTensors, BindTheLayersThatTheyAreTiedTo) {
  const auto layouts = [&](const std::string& pins) {
    const json::object plan = solve(stack(3, 4096, 1024), "--mesh a=2,b=4 --tie-layers " + pins);
    std::vector<std::string> found;
    for (const json::value& weight : plan.at("parameters").as_array())
      found.push_back(layout_of(weight));
    return found;
  };
  EXPECT_THAT(layouts("--pin h.1.w=b,a"), testing::ElementsAre("b,a", "b,a", "b,a"));
  EXPECT_THAT(layouts("--pin h.1.w=b,a --pin h.2.w=a,b"),
              testing::ElementsAre(testing::_, "b,a", "a,b"));
}

}  // namespace
}  // namespace shardwright
