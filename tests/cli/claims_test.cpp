// Inputs on which release 0.1.0 claimed something false.
#include "cli/planning.h"

namespace shardwright {
namespace {

class Claims : public PlanningTest {
 protected:
  static std::filesystem::path input(const std::string& name) {
    return kRepository / "tests/data/claims" / (name + ".graph.json");
  }
};

TEST_F(Claims, ALossWithConstantLabelsIsSplit) {
  const std::string as_input =
      replaced(bytes_of(input("mean-loss")), R"([16384], "dtype": "int64", "constant": true)",
               R"([16384], "dtype": "int64")");
  const double expected =
      figure(solve(0, write("graph.json", as_input), "--mesh data=8" + kFlatRates), "/cost");
  const json::object plan = solve(0, input("mean-loss"), "--mesh data=8" + kFlatRates);
  EXPECT_NEAR(figure(plan, "/cost"), expected, 1e-6);
  EXPECT_NEAR(figure(plan, "/cost"), 0.74e-3, 0.005e-3);
  EXPECT_EQ(strategy_of(plan, "cross_entropy_loss.sum"), "[[8,1],[8]]");
}

TEST_F(Claims, APinOnAnOutputDoesNotBindItsProducer) {
  const json::object free = solve(0, input("pinned-result"), "--mesh x=8" + kFlatRates);
  ASSERT_EQ(layout_of(named(free.at("tensors"), "down")), "x,_");
  const json::object pinned =
      solve(0, input("pinned-result"), "--mesh x=8 --pin 'down=x,_'" + kFlatRates);
  EXPECT_EQ(pinned.at("cost"), free.at("cost"));
  EXPECT_NEAR(figure(pinned, "/cost"), 294e-6, 1e-6);
}

TEST_F(Claims, APinOnASharedTensorDoesNotBindItsProducer) {
  const std::string options =
      "--mesh a=2,b=8 --memory 697322700 --gap 0 --rounds 1000" + kFlatRates;
  const json::object free = solve(0, input("pinned-inner"), options);
  ASSERT_EQ(layout_of(named(free.at("tensors"), "embed")), "a+b,_,_");
  const json::object pinned = solve(0, input("pinned-inner"), options + "--pin 'embed=a+b,_,_'");
  EXPECT_NEAR(figure(pinned, "/cost"), figure(free, "/cost"), 1e-9);
  EXPECT_NEAR(figure(pinned, "/cost"), 2.69e-3, 0.005e-3);
}

// The fastest way from x to y gathers all of x. A slower one never holds more than two sixteenths.
TEST_F(Claims, APlanThatFitsOnlyOnASlowerPathIsFound) {
  constexpr int kShard = 4 * 512 * 512 / 16;
  const auto with_memory = [](int shards) {
    return fmt::format(
        "--mesh a=2,b=8 --phase inference --pin x=b,_ --pin y=a+b,_ --gap 0 --memory {}",
        shards * kShard);
  };
  const json::object roomy = solve(0, input("slower-path"), with_memory(100));
  EXPECT_GT(figure(roomy, "/peak_memory"), 16 * kShard);
  const json::object tight = solve(0, input("slower-path"), with_memory(6));
  EXPECT_EQ(tight.at("status"), "optimal");
  EXPECT_GT(figure(tight, "/cost"), figure(roomy, "/cost"));
  // The second run with the checkpoint resumes the first.
  for (const auto& [ranks, more] :
       {std::pair{2, ""}, {0, " --checkpoint c.h5"}, {0, " --checkpoint c.h5"}}) {
    EXPECT_EQ(without_run(solve(ranks, input("slower-path"), with_memory(6) + more)),
              without_run(tight));
  }
}

TEST_F(Claims, TensorParallelismShardsTheWeightsInInference) {
  const json::object plan =
      solve(0, example("llama-3-70b"),
            "--mesh model=8 --phase inference --dim batch=64,sequence=1 --rounds 1");
  const json::object& baseline = named(plan.at("baselines"), "tensor parallel + FSDP");
  constexpr double kWeightBytes = 2 * 70'553'706'496.0;
  EXPECT_NEAR(figure(baseline, "/breakdown/memory/weights") / (kWeightBytes / 8), 1, 1e-3);
  EXPECT_TRUE(baseline.at("fits").as_bool());
}

}  // namespace
}  // namespace shardwright
