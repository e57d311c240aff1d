// Frozen weights and LoRA's adapters, against closed forms.
#include "cli/predicting.h"

namespace shardwright {
namespace {

class FineTuning : public PredictingTest {
 protected:
  static constexpr double kTokens = 1024;
  // Of one layer of Llama 3 8B: its projections' elements, and their widths in and out together.
  static constexpr double kProjections = 4096.0 * (2 * 4096 + 2 * 1024 + 3 * 14336);
  static constexpr double kWidths = 2 * (4096 + 4096) + 2 * (4096 + 1024) + 3 * (4096 + 14336);

  json::object on_one_device(const std::filesystem::path& input, const std::string& options) const {
    return predict(
        input, "--dim batch=1,sequence=1024 --recipe dp=1 --memory 4TiB" + kFlatRates + options);
  }

  json::object lora_under(const std::string& recipe) const {
    return predict(llama(4),
                   "--dim batch=4,sequence=1024 --lora 16 --recipe " + recipe + kFlatRates);
  }

  static double flops(const json::object& plan) { return figure(plan, "/breakdown/model_flops"); }
  static double held(const json::object& plan, const std::string& kind) {
    return figure(plan, "/breakdown/memory/" + kind);
  }
  static double sent(const json::object& plan, const std::string& collective) {
    return figure(plan, "/breakdown/bytes_sent/" + collective);
  }

  std::filesystem::path mlp_with_frozen(const std::string& tensor) const {
    const std::string name = fmt::format(R"("name": "{}",)", tensor);
    return write("mlp.json",
                 replaced(bytes_of(example("mlp.graph")), name, name + R"( "frozen": true,)"));
  }

  std::string refusal_of(const std::filesystem::path& input, const std::string& options) const {
    const Outcome outcome = try_solving(input, "--devices 1 " + options);
    EXPECT_EQ(outcome.status, 2);
    return outcome.errors;
  }
};

TEST_F(FineTuning, AFrozenProductTakesTwoPassesAndHasNoState) {
  const json::object all = on_one_device(llama(2), "");
  const json::object some = on_one_device(llama(2), "--frozen '*_proj.weight'");
  constexpr double kFrozen = 2 * kProjections;
  EXPECT_EQ(flops(all) - flops(some), 2 * kTokens * kFrozen);
  EXPECT_EQ(held(all, "weights"), held(some, "weights"));
  EXPECT_EQ(held(all, "gradients") - held(some, "gradients"), 2 * kFrozen);
  EXPECT_EQ(held(all, "optimizer") - held(some, "optimizer"), 12 * kFrozen);
}

TEST_F(FineTuning, AFrozenProductKeepsNoInput) {
  const json::object all = on_one_device(llama(2), "");
  const json::object some = on_one_device(llama(2), "--frozen '*.down_proj.weight'");
  EXPECT_EQ(held(all, "activations") - held(some, "activations"), 2 * (2 * kTokens * 14336));
}

TEST_F(FineTuning, FrozenFirstLayersOnlyRunForward) {
  const std::string embedding = "--frozen model.embed_tokens.weight ";
  const json::object deep = on_one_device(llama(4), embedding + "--frozen '*.layers.[0-2].*'");
  const json::object shallow = on_one_device(llama(1), embedding);
  const double forward = flops(on_one_device(llama(4), "--phase inference")) -
                         flops(on_one_device(llama(1), "--phase inference"));
  EXPECT_EQ(flops(deep), flops(shallow) + forward);
  EXPECT_EQ(held(deep, "activations"), held(shallow, "activations"));
  EXPECT_EQ(held(deep, "optimizer"), held(shallow, "optimizer"));
}

TEST_F(FineTuning, FrozenLayersCanBeCutButAreNotRecomputed) {
  const json::object plan =
      predict(llama(4),
              "--dim batch=4,sequence=1024 --frozen '*.embed_tokens.*' --frozen '*.layers.[0-2].*' "
              "--recipe pp=3,layers=1:2:1,micro_batch=1,recompute=full");
  EXPECT_EQ(figure(plan, "/pipeline/parts/0/layers"), 1);
  EXPECT_EQ(figure(plan, "/pipeline/parts/1/layers"), 2);
  EXPECT_EQ(figure(plan, "/parallelism/layers_recomputed"), 1);
  // The first stage sends its results on, and gets no gradients for them.
  EXPECT_EQ(figure(plan, "/pipeline/by_stage/0/bytes_handed_on"), 4 * kTokens * 4096 * 2);
  EXPECT_EQ(figure(plan, "/pipeline/by_stage/2/bytes_handed_on"), 0);
}

TEST_F(FineTuning, LoraTrainsAsManyParametersAsPeftDoes) {
  static_assert(32 * 16 * kWidths == 41'943'040);
  const Outcome outcome =
      try_solving(kLlamaConfig, "--devices 1 --dim batch=1,sequence=4096 --lora 16 --rounds 2");
  EXPECT_EQ(outcome.status, 0) << outcome.errors;
  EXPECT_THAT(outcome.output,
              testing::HasSubstr("8,072,204,288 parameters, 41,943,040 of them trained"));
  const json::array weights = plan().at("parameters").as_array();
  const std::string module = "model.layers.31.mlp.down_proj";
  EXPECT_EQ(named(weights, module + ".lora_A.weight").at("shape"), json::parse("[16, 14336]"));
  EXPECT_EQ(named(weights, module + ".lora_B.weight").at("shape"), json::parse("[4096, 16]"));
}

TEST_F(FineTuning, AdaptersRunInInferenceToo) {
  const json::object plain = on_one_device(llama(2), "--phase inference");
  const json::object adapted = on_one_device(llama(2), "--phase inference --lora 8");
  EXPECT_EQ(flops(adapted) - flops(plain), 2 * kTokens * (2 * 8 * kWidths));
}

TEST_F(FineTuning, AdaptersCanBeFrozen) {
  const json::object plan = on_one_device(llama(2), "--lora 8 --frozen '*.layers.0.*lora_*'");
  EXPECT_EQ(held(plan, "gradients"), 2 * 8 * kWidths);
}

TEST_F(FineTuning, RoutersAndStackedExpertsGetNoAdapters) {
  const json::object plan = on_one_device(example("mixtral-8x7b"), "--lora 8");
  EXPECT_EQ(held(plan, "gradients"), 2 * 32 * 8 * (2 * (4096 + 4096) + 2 * (4096 + 1024)));
}

TEST_F(FineTuning, GemmsAndTransposedWeightsGetAdapters) {
  const auto graph = write("graph.json", R"({
    "tensors": [{"name": "x", "shape": [32, 8]},
                {"name": "net.0.weight", "shape": [64, 32], "parameter": true},
                {"name": "net.1.weight", "shape": [16, 64], "parameter": true}],
    "operators": [
      {"name": "net.0.gemm", "type": "Gemm", "inputs": ["x", "net.0.weight"], "attrs": {"transA": 1, "transB": 1}},
      {"name": "net.1.turn", "type": "Transpose", "inputs": ["net.1.weight"]},
      {"name": "net.1.product", "type": "MatMul", "inputs": ["net.0.gemm", "net.1.turn"]}]})");
  const json::object plan = solve(0, graph, "--devices 1 --lora 2");
  constexpr double kTrained = 2 * (32 + 64) + 2 * (64 + 16);
  EXPECT_EQ(held(plan, "gradients"), 4 * kTrained);
  // The input needs no gradient, which saves the first projection and its A one pass each.
  EXPECT_EQ(flops(plan), 2 * 8 * (64 * 32 + 2 * 16 * 64 + 3 * kTrained - 2 * 32));
}

TEST_F(FineTuning, OnlyAdaptersAreReducedButAllWeightsAreSharded) {
  constexpr double kRing = 3.0 / 4;
  constexpr double kAdapterBytes = 2 * 4 * 16 * kWidths;
  const json::object whole = lora_under("dp=4");
  EXPECT_NEAR(sent(whole, "all-reduce"), 2 * kRing * kAdapterBytes, 8);
  EXPECT_EQ(figure(whole, "/parallelism/zero_stage"), 0);

  const json::object zero_1 = lora_under("dp=4,zero=1");
  EXPECT_EQ(held(zero_1, "optimizer"), held(whole, "optimizer") / 4);
  EXPECT_EQ(figure(zero_1, "/parallelism/zero_stage"), 1);
  EXPECT_EQ(held(lora_under("dp=4,zero=2"), "gradients"), kAdapterBytes / 4);

  const json::object zero_3 = lora_under("dp=4,zero=3");
  EXPECT_EQ(held(zero_3, "weights"), held(whole, "weights") / 4);
  EXPECT_EQ(sent(zero_3, "reduce-scatter"), kRing * kAdapterBytes);
  EXPECT_EQ(figure(zero_3, "/parallelism/zero_stage"), 3);
}

TEST_F(FineTuning, AdaptersLeaveTensorParallelismAsItIs) {
  const json::array weights = lora_under("tp=2").at("parameters").as_array();
  EXPECT_EQ(layout_of(named(weights, "model.layers.2.mlp.up_proj.weight")), "tensor,_");
  EXPECT_EQ(layout_of(named(weights, "model.layers.2.mlp.down_proj.weight")), "_,tensor");
  EXPECT_EQ(layout_of(named(weights, "model.layers.2.self_attn.o_proj.weight")), "_,tensor");
}

TEST_F(FineTuning, GraphJsonFreezesAsTheOptionDoes) {
  const std::string options = "--mesh data=2 --dim batch=64 --rounds 9 ";
  const json::object marked = solve(0, mlp_with_frozen("up.weight"), options);
  const json::object given = solve(0, example("mlp.graph"), options + "--frozen up.weight");
  EXPECT_EQ(flops(marked), 3 * 2.0 * 64 * 4096 * 16384);
  EXPECT_EQ(marked.at("options"), given.at("options"));
  EXPECT_EQ(marked.at("cost"), given.at("cost"));
}

TEST_F(FineTuning, MistakesAreNamed) {
  using testing::HasSubstr;
  const std::filesystem::path mlp = example("mlp.graph");
  EXPECT_THAT(refusal_of(mlp, "--dim batch=8 --frozen up"),
              HasSubstr("'down.weight', 'up.weight'"));
  EXPECT_THAT(refusal_of(mlp, "--dim batch=8 --frozen '*'"),
              HasSubstr("leaves no weight to train"));
  EXPECT_THAT(refusal_of(mlp, "--dim batch=8 --lora 4"), HasSubstr("in a numbered layer"));
  EXPECT_THAT(refusal_of(mlp_with_frozen("x"), "--dim batch=8"), HasSubstr("tensors[0].frozen"));
  EXPECT_THAT(refusal_of(mlp_with_frozen("up.weight"), "--dim batch=8 --cost-model mindspore"),
              HasSubstr("knows no frozen weights"));
}

}  // namespace
}  // namespace shardwright
