// Exported graphs spell their kernels out. They must cost what the same model does with fused ones.
#include "cli/planning.h"

namespace shardwright {
namespace {

class ExportedKernels : public Program<SharedFileTest> {
 protected:
  static std::filesystem::path model(const std::string& name) {
    return shared("models/" + name + ".onnx.gz");
  }

  void expect_like_config(const std::string& name, const std::string& options) const {
    const std::string all = "--memory 1TiB --rounds 10 " + options;
    const json::object built = solve(0, example(name), all + " --dim batch=64 --dim sequence=4096");
    const json::object exported = solve(0, model(name), all);
    for (const char* field : {"/cost", "/breakdown/model_flops", "/breakdown/memory/activations"}) {
      EXPECT_NEAR(figure(exported, field) / figure(built, field), 1, 0.03) << field;
    }
  }
};

TEST_F(ExportedKernels, WrittenOutAttentionNormsAndRotationsCostWhatFusedOnesDo) {
  expect_like_config("llama-3-8b", "--mesh data=64");
}

TEST_F(ExportedKernels, AGatherOfEachTokensWeightsIsAMixtureOfExperts) {
  expect_like_config("mixtral-8x7b", "--mesh data=8,expert=8");
  EXPECT_EQ(plan().at("recipe").at("expert"), 8);
}

TEST_F(ExportedKernels, ASplitSequenceGathersKeysAndValuesBeforeTheyAreExpanded) {
  const json::object plan =
      solve(0, model("llama-3-8b"), "--mesh data=64,context=2 --memory 1TiB --rounds 5");
  const json::object& baseline = named(plan.at("baselines"), "data parallel");
  EXPECT_EQ(baseline.at("context"), 2);
  // In each layer a device sends its half of one example's keys and values.
  constexpr double kBytes = 32.0 * 2 * (2 * 2048 * 1024);
  EXPECT_NEAR(figure(baseline, "/breakdown/bytes_sent/all-gather") / kBytes, 1, 0.02);
}

TEST_F(ExportedKernels, EveryModelIsPlannedWithARuleForEachOperator) {
  for (const std::string name : {"mlp", "resnet50", "gpt2", "bert-large", "t5-large", "llama-3-8b",
                                 "mixtral-8x7b", "llama-3.1-405b"}) {
    const std::string sizes = name == "bert-large" ? "--dim batch=64 --dim sequence=512" : "";
    const Outcome outcome = run(
        0, fmt::format("solve {} --mesh data=64,model=8 {} --gap 0.02 --rounds 100 -o plan.json",
                       word(model(name)), sizes));
    ASSERT_EQ(outcome.status, 0) << name << outcome.errors;
    EXPECT_THAT(outcome.errors, testing::Not(testing::HasSubstr("warning"))) << name;
    EXPECT_GE(figure(plan(), "/lower_bound"), 0.979 * figure(plan(), "/cost")) << name;
    EXPECT_EQ(run(0, fmt::format("check {} plan.json", word(model(name)))).status, 0) << name;
    expect_no_better_recipe(plan());
  }
}

}  // namespace
}  // namespace shardwright
