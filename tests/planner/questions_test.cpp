// Questions like those of docs/examples.md, and the closed forms that experts work with.
#include "cli/planning.h"

namespace shardwright {
namespace {

using Questions = PlanningTest;

TEST_F(Questions, ASmallModelWithALargeBatchGetsDataParallelismWithShardedState) {
  const json::object plan =
      solve(0, kLlamaConfig, "--mesh data=8,model=8 --dim batch=64 --dim sequence=8192");
  for (const json::value& op : ending_in(plan.at("operators"), "_proj")) {
    EXPECT_EQ(layout_of(op.at("inputs").at(0)), "data+model,_,_");
    EXPECT_EQ(layout_of(op.at("inputs").at(1)), "_,_");
  }
  EXPECT_LT(figure(plan, "/breakdown/memory/optimizer"), 1.05 * 12 * 8.03e9 / 64);
  EXPECT_EQ(plan.at("recipe").at("tensor"), 1);
  expect_no_better_recipe(plan);
}

TEST_F(Questions, ALongSequenceIsSplit) {
  const json::object plan =
      solve(0, kLlamaConfig, "--mesh data=4,context=8,model=8 --dim batch=4 --dim sequence=131072");
  for (const json::value& op : ending_in(plan.at("operators"), "_proj")) {
    EXPECT_GE(figure(op, "/strategy/0/1"), 8) << op.at("name");
  }
  EXPECT_GE(figure(plan, "/recipe/context"), 8);
  expect_no_better_recipe(plan);
}

TEST_F(Questions, ALargeModelGetsAMeshAndMicroBatchesThatFit) {
  const json::object plan =
      solve(0, example("llama-3-70b"),
            "--devices 512 --dim batch=512 --dim sequence=8192 --rounds 2 --gap 0.02");
  EXPECT_LE(figure(plan, "/peak_memory"), 80.0 * (1 << 30));
  EXPECT_GT(figure(plan, "/options/micro_batches"), 1);
  // The best mesh of two axes takes 7.80 s.
  EXPECT_EQ(plan.at("mesh").as_array().size(), 3);
  EXPECT_LT(figure(plan, "/cost"), 7.7);
  EXPECT_GT(figure(plan, "/lower_bound"), 0.98 * figure(plan, "/cost"));
  const json::array& meshes = plan.at("meshes").as_array();
  EXPECT_GE(meshes.size(), 4);
  for (const json::value& other : meshes) {
    if (other.at("status") == "infeasible") continue;
    EXPECT_LE(figure(plan, "/lower_bound"), figure(other, "/lower_bound") * (1 + 1e-9));
    if (other.as_object().contains("cost")) {
      EXPECT_LE(figure(plan, "/cost"), figure(other, "/cost") * (1 + 1e-6));
    }
  }
  expect_no_better_recipe(plan);
}

TEST_F(Questions, ExpertParallelismIsWeighedAgainstFullSharding) {
  const json::object plan =
      solve(0, example("mixtral-8x7b"),
            "--devices 256 --dim batch=256 --dim sequence=4096 --rounds 30 --gap 0.02");
  EXPECT_EQ(plan.at("recipe").at("expert"), 8);
  EXPECT_LT(figure(named(plan.at("baselines"), "expert parallel + FSDP"), "/cost"),
            figure(named(plan.at("baselines"), "FSDP"), "/cost"));
  // In each layer, each token goes to two experts and back, forward and backward.
  constexpr double kRouted = 32.0 * 4096 * 2 * 4 * (2 * 4096) * 7 / 8;
  EXPECT_NEAR(figure(plan, "/breakdown/bytes_sent/all-to-all") / kRouted, 1, 0.02);
  expect_no_better_recipe(plan);
}

// Llama 3 8B on 8 nodes of 8 devices, with 64 examples of 8,192 tokens.
class ClosedForms : public PlanningTest {
 protected:
  static constexpr double kWeights = 8'030'261'248;
  static constexpr double kLayers = 32;
  static constexpr double kWidth = 4096;
  static constexpr double kVocabulary = 128256;
  static constexpr double kSequence = 8192;
  static constexpr double kTokens = 64 * kSequence;
  // Bytes for each token: the inputs and results of two norms, queries, attention's result, keys,
  // values and three tensors of the MLP's width in each layer; then the logits and their gradient.
  static constexpr double kActivations =
      2 * (kLayers * (6 * kWidth + 2 * 1024 + 3 * 14336) + 2 * kVocabulary);

  void expect(const char* name, double bytes_sent, double state_bytes,
              double bytes_per_token = kActivations) const {
    const json::object plan = solve(
        0, kLlamaConfig,
        "--mesh data=8,model=8 --dim batch=64 --dim sequence=8192 --memory 1TiB --stack plain");
    const json::value& own = named(plan.at("baselines"), name).at("breakdown");
    double sent = 0;
    for (const auto& entry : own.at("bytes_sent").as_object()) sent += number(entry.value());
    EXPECT_NEAR(sent / bytes_sent, 1, 0.05);
    const double state = figure(own, "/memory/weights") + figure(own, "/memory/gradients") +
                         figure(own, "/memory/optimizer");
    EXPECT_NEAR(state / state_bytes, 1, 0.05);
    const double rest = figure(own, "/memory/activations") + figure(own, "/memory/buffers");
    EXPECT_NEAR(rest / (bytes_per_token * kTokens / 64), 1, 0.05);
    // Six operations for each weight but the embedding's, and causal attention.
    const double flops =
        6 * kTokens * (kWeights - kVocabulary * kWidth + kLayers * kSequence * kWidth);
    EXPECT_NEAR(figure(own, "/model_flops") / flops, 1, 0.05);
  }
};

TEST_F(ClosedForms, DataParallelismSendsTwiceItsGradientsAndHoldsSixteenBytesForEachWeight) {
  expect("data parallel", 2 * (2 * kWeights) * 63 / 64, 16 * kWeights);
}

TEST_F(ClosedForms, FullShardingSendsHalfAsMuchAgainAndDividesTheState) {
  expect("FSDP", 3 * (2 * kWeights) * 63 / 64, 16 * kWeights / 64);
}

TEST_F(ClosedForms, TensorParallelismAddsFourAllReducesToEachLayer) {
  const double all_reduces = 4 * kLayers * 2 * (2 * kWidth * kTokens / 8) * 7 / 8;
  // The norms run on a part of the sequence, but their results are kept as they were gathered.
  const double gathered = 7 * kLayers * 2 * (2 * kWidth);
  expect("tensor parallel + FSDP", all_reduces + 3 * (2 * kWeights / 8) * 7 / 8, 16 * kWeights / 64,
         kActivations + gathered);
}

}  // namespace
}  // namespace shardwright
