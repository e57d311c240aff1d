#include "cli/solving.h"

// What a plan and `reshard` say of resharding tensors and gradients.
namespace shardwright {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;

using TrafficTest = SolvingTest;

// In inference each resharding runs once, and compute hides a part only of the weights' ones.
TEST_F(TrafficTest, StepsEndWhereTheReaderBeginsAndAddUpToTheCommunication) {
  const json::object plan = solve(stack(4, 64, 8192).op("tail", "Softmax", {"h.3.act"}),
                                  "--mesh a=2,b=4 --phase inference" + kFlatRates);
  double seconds = 0;
  for (const json::value& edge : plan.at("edges").as_array()) {
    const json::array& steps = edge.at("steps").as_array();
    for (const json::value& step : steps) seconds += number(step.at("seconds"));
    if (!edge.as_object().contains("to")) continue;
    const json::value& read = named(plan.at("operators"), edge.at("to").as_string())
                                  .at("inputs")
                                  .at(edge.at("input").as_int64());
    EXPECT_EQ(read.at("tensor"), edge.at("tensor"));
    EXPECT_EQ(steps.back().at("layout"), read.at("layout"));
    EXPECT_TRUE(steps.back().at("partial").as_array().empty());
  }
  EXPECT_GT(seconds, 0);
  EXPECT_NEAR(seconds, number(plan.at("breakdown").at("communication_seconds")), 1e-12);
  EXPECT_FALSE(plan.contains("fusion"));
  EXPECT_THAT(error_after([](json::value& changed) { changed.at("edges").as_array().pop_back(); }),
              HasSubstr("its edges should be"));
  EXPECT_THAT(error_after([](json::value& changed) {
                changed.at_pointer("/breakdown/memory/weights") = 1;
              }),
              HasSubstr("breakdown.memory.weights as 1"));
}

// The backward pass is quicker than the launches of 24 reductions.
TEST_F(TrafficTest, FusionExposesLessThanNoneOrBuckets) {
  const json::object plan = solve(stack(24, 1 << 17, 256), "--mesh a=32" + kFlatRates);
  const json::value& fusion = plan.at("fusion");
  EXPECT_LT(number(fusion.at("exposed_seconds")), number(fusion.at("exposed_seconds_unfused")));
  EXPECT_LT(number(fusion.at("exposed_seconds")),
            number(fusion.at("exposed_seconds_in_25mib_buckets")));
  EXPECT_EQ(named(plan.at("parameters"), "h.23.w").at("fusion_group"), 1);
  EXPECT_EQ(named(plan.at("parameters"), "h.0.w").at("fusion_group"), fusion.at("groups"));
  EXPECT_THAT(summary, ContainsRegex("25 MiB buckets.*gained"));
  EXPECT_THAT(error_after([](json::value& changed) {
                changed.at_pointer("/parameters/0/fusion_group") = 99;
              }),
              HasSubstr("fusion_group as 99"));

  const json::object by_depth = solve(stack(24, 1 << 17, 256),
                                      "--mesh a=32 --set costmodel_allreduce_fusion_algorithm=1 "
                                      "--set costmodel_allreduce_fusion_times=3" +
                                          kFlatRates);
  EXPECT_EQ(named(by_depth.at("parameters"), "h.0.w").at("fusion_group"), 1);
  EXPECT_EQ(named(by_depth.at("parameters"), "h.23.w").at("fusion_group"), 3);
  EXPECT_GE(number(by_depth.at("fusion").at("exposed_seconds")),
            number(fusion.at("exposed_seconds")));
}

std::string reshard(const std::string& arguments) {
  return describe_resharding(std::get<ReshardRequest>(command_from("reshard " + arguments)),
                             [](const std::string&) {});
}

TEST(Reshard, PrintsTheStepsAndPriceUnderEitherModel) {
  EXPECT_THAT(reshard("--mesh a=8 --shape 4096,4096 --from a,_ --to _,a"),
              AllOf(ContainsRegex("all-to-all +a +_,a +7.00 MiB"), HasSubstr("Predicted time")));
  EXPECT_THAT(
      reshard("--mesh a=8 --shape 4096,4096 --from _,_ --partial a --to a,_ --dtype bfloat16"),
      ContainsRegex("reduce-scatter +a +a,_ +28.00 MiB"));
  const std::string rows_to_columns =
      "--cost-model mindspore --shape 64,64 --from 8:0,-1 --to 8:-1,0";
  EXPECT_THAT(reshard(rows_to_columns),
              AllOf(HasSubstr("AllGather, StridedSlice"), ContainsRegex("2048 +256 +1536 +5120"),
                    ContainsRegex("communication_cost +12288")));
  EXPECT_THAT(
      reshard(rows_to_columns + " --set enable_alltoall=true"),
      AllOf(ContainsRegex("permute +0 +1 +0 +8"), ContainsRegex("communication_cost +10240")));
  EXPECT_THAT(
      reshard("--cost-model mindspore --shape 6,4 --to-shape 4,6 --from 2:0,-1 --to 2:-1,0"),
      AllOf(HasSubstr("Not expandable"), HasSubstr("AllGather, Reshape, StridedSlice")));
}

TEST(Reshard, NamesWhatIsWrong) {
  for (const auto& one :
       {std::pair{"--mesh a=2 --shape 8,8 --from a,a --to _,_", "--from 'a,a': 'a' is used twice"},
        {"--mesh a=2 --shape 8,8 --from a,_ --to b,_", "no axis 'b'"},
        {"--mesh a=2 --shape 8,8 --from a --to _,_", "2 dimensions"},
        {"--mesh a=2,b=2 --shape 8 --from b+a --to _", "mesh's order"},
        {"--mesh a=4 --shape 2 --from a --to _", "more pieces"},
        {"--mesh a=2 --shape 8,q --from a,_ --to _,_", "'q' is no whole number"},
        {"--shape 8 --from _ --to _", "give a mesh"},
        {"--mesh a=2 --shape 8 --from _", "--to is missing"},
        {"--cost-model mindspore --shape 8 --from 2:0 --to 4:0", "number of devices"},
        {"--cost-model mindspore --shape 8 --from 2:1 --to 2:0", "--from '2:1'"},
        {"--cost-model mindspore --shape 8 --from a --to 2:0", "as in 2,4:1,-1"}}) {
    EXPECT_THAT(error_of([&] { reshard(one.first); }), HasSubstr(one.second));
  }
}

}  // namespace
}  // namespace shardwright
