#include <fmt/format.h>

#include <boost/json.hpp>

#include "hardware/presets.h"
#include "io/huggingface/config_reader.h"
#include "io/runs/recipe_fields.h"
#include "io/settings/problem_options.h"
#include "launchers/rules.h"
#include "support/files.h"

namespace shardwright {
namespace {

using testing::HasSubstr;

// One of the examples, on H100s, with a batch of 96 sequences of 8,192 tokens.
class ExampleJob {
 public:
  ExampleJob(Launcher launcher, const std::string& name, std::string_view changes = "{}")
      : launcher_(launcher),
        deployment_(deployment_of({}, Mesh::parse("data=1"), cluster_named("h100"), {},
                                  kCostModelVersion)) {
    deployment_.training.precision = kBfloat16;
    if (name.empty()) return;
    boost::json::value config = parse_json(bytes_of(kRepository / "examples" / (name + ".json")));
    const boost::json::value changed = parse_json(changes);
    for (const auto& [key, value] : changed.as_object()) config.as_object()[key] = value;
    model_ = read_transformer_config(JsonField(config));
  }

  ExampleJob& with(auto StepOptions::*option, const auto& value) {
    StepOptions step;
    step.precision = "bf16";
    step.*option = value;
    deployment_.training = training_from(step);
    return *this;
  }
  ExampleJob& for_inference() {
    deployment_.phase = Phase::inference;
    return *this;
  }
  ExampleJob& of_sequence(std::int64_t sequence) {
    sequence_ = sequence;
    return *this;
  }

  std::string refusal() const { return rules_of(launcher_).refusal_of(job()).value_or(""); }
  std::string rule(const std::string& recipe) const {
    return std::string(rules_of(launcher_).broken_rule(job(), completed(recipe)));
  }
  std::string words(const std::string& recipe) const {
    return rules_of(launcher_).words_for(job(), completed(recipe));
  }

  // The recipes differ only in what the rule is about.
  void expect_rule(const std::string& legal, const std::string& illegal,
                   const std::string& cause) const {
    EXPECT_EQ(rule(legal), "") << legal;
    EXPECT_THAT(rule(illegal), HasSubstr(cause)) << illegal;
  }

 private:
  Job job() const { return {model_ ? &*model_ : nullptr, 96, sequence_, deployment_}; }
  GivenRecipe completed(const std::string& text) const {
    GivenRecipe recipe = read_recipe_text(text, std::nullopt, launcher_);
    recipe.micro_batch = recipe.micro_batch.value_or(1);
    return recipe;
  }

  Launcher launcher_;
  Deployment deployment_;
  std::optional<TransformerConfig> model_;
  std::int64_t sequence_ = 8192;
};

TEST(LauncherRules, NoLauncherIsGivenTheShapeOfAFamilyThatItDoesNotKnow) {
  // Mixtral's sizes, with the keys that some of the families need besides.
  constexpr std::string_view kChanges = R"({{"model_type": "{}", "hybrid_override_pattern": "M*E",
    "hidden_size_per_layer_input": 0, "sliding_window": 4096, "head_dim": 64}})";
  for (const std::string_view family :
       {"bloom",      "cohere",      "cohere2",     "dbrx",        "deepseek_v32", "falcon",
        "gemma3",     "gemma4_text", "glm4_moe",    "glm_moe_dsa", "gpt_neox",     "granite",
        "jamba",      "kimi_k2",     "llama4_text", "mamba2",      "minimax_m2",   "mistral3",
        "nemotron_h", "olmo2",       "olmo3",       "olmoe",       "opt",          "phi3",
        "qwen2_5_vl", "qwen3_5",     "qwen3_5_moe", "qwen3_next",  "qwen3_vl",     "smollm3",
        "starcoder2"}) {
    const auto job = [&](Launcher launcher) {
      return ExampleJob(launcher, "mixtral-8x7b", fmt::format(kChanges, family));
    };
    for (const Launcher launcher : {Launcher::megatron, Launcher::torchtitan, Launcher::maxtext}) {
      EXPECT_THAT(job(launcher).refusal(), HasSubstr("cannot build")) << family;
    }
    const ExampleJob deepspeed = job(Launcher::deepspeed);
    EXPECT_EQ(deepspeed.rule("dp=2"), "") << family;
    for (const std::string recipe : {"tp=2", "dp=2,ep=2", "tp=2,dp=2,ep=2,etp=1"}) {
      EXPECT_NE(deepspeed.rule(recipe), "") << family << " " << recipe;
    }
  }
}

TEST(MegatronRules, ShapesLimitTheDegrees) {
  const auto llama = [](std::string_view changes = "{}") {
    return ExampleJob(Launcher::megatron, "llama-3-8b", changes);
  };
  llama().expect_rule("tp=16", "tp=3", "attention heads");
  llama(R"({"num_attention_heads": 48, "head_dim": 128})")
      .expect_rule("tp=16", "tp=12", "KV heads");
  llama(R"({"intermediate_size": 14340})").expect_rule("tp=4", "tp=8", "MLP");
  llama(R"({"num_key_value_heads": 1, "head_dim": 4})").expect_rule("tp=8", "tp=16", "keys' width");
  llama().of_sequence(4100).expect_rule("cp=2", "cp=4", "2 x cp");
  llama().of_sequence(4100).expect_rule("tp=4,cp=2", "tp=4,cp=2,sequence_parallel=1", "tp x cp");
  llama()
      .with(&StepOptions::optimizer, "adam-bf16")
      .expect_rule("dp=2,zero=1", "dp=2", "distributed");
}

TEST(MegatronRules, HoldForPipelines) {
  const ExampleJob llama(Launcher::megatron, "llama-3-8b");
  llama.expect_rule("pp=5,schedule=1f1b", "pp=5,vp=2,schedule=interleaved", "micro-batches");
  for (const std::string name : {"gpipe", "zb-h1", "zb-v"}) {
    llama.expect_rule("pp=4,vp=2,schedule=interleaved", "pp=4,schedule=" + name, "schedule");
  }
  llama.expect_rule("pp=3,layers=0:32:0", "pp=3,layers=16:0:16", "no layers");
}

TEST(MegatronRules, HoldForExperts) {
  const ExampleJob mixtral(Launcher::megatron, "mixtral-8x7b");
  mixtral.expect_rule("dp=6,ep=2", "dp=6,ep=3", "ep must divide");
  mixtral.expect_rule("tp=2,sequence_parallel=1", "tp=2", "sequence parallelism");
  mixtral.expect_rule("dp=8,ep=4,zero=1,shard_group=4", "dp=8,ep=4,zero=1,shard_group=2",
                      "instances");
  const std::string split = "tp=4,dp=4,ep=4,sequence_parallel=1";
  ExampleJob(Launcher::megatron, "qwen3-30b-a3b", R"({"moe_intermediate_size": 770})")
      .expect_rule(split + ",etp=1", split, "width of an expert");
  const ExampleJob gpt_oss(Launcher::megatron, "gpt-oss-120b");
  gpt_oss.expect_rule(split + ",etp=1", split, "biases");
  gpt_oss.expect_rule("dp=2", "cp=2", "sinks");
  ExampleJob(Launcher::megatron, "llama-3-8b").expect_rule("dp=2", "dp=2,ep=2", "ep must divide");
}

TEST(TorchtitanRules, HoldForDenseModels) {
  ExampleJob llama(Launcher::torchtitan, "llama-3-8b");
  llama.expect_rule("tp=8", "tp=16", "KV heads");
  llama.expect_rule("tp=2", "tp=3", "attention heads");
  llama.expect_rule("dp=2,zero=2", "dp=2,zero=1", "no ZeRO 1");
  llama.expect_rule("cp=2,zero=3", "cp=2", "cp shards the weights");
  llama.expect_rule("cp=4,dp=2,zero=3,shard_group=4", "cp=4,dp=2,zero=3,shard_group=2",
                    "cp shards");
  llama.of_sequence(1026);
  llama.expect_rule("cp=2,zero=3,micro_batch=2", "cp=2,zero=3", "2 x cp");
  llama.expect_rule("tp=4", "tp=4,sequence_parallel=1", "tp x cp");
  ExampleJob(Launcher::torchtitan, "llama-3-8b", R"({"intermediate_size": 14340})")
      .expect_rule("tp=4", "tp=8", "MLP");
}

TEST(TorchtitanRules, HoldForPipelines) {
  const ExampleJob llama(Launcher::torchtitan, "llama-3-8b");
  llama.expect_rule("pp=4,vp=2,schedule=zb-v", "pp=4,schedule=zb-h1", "schedule must be");
  llama.expect_rule("pp=4,vp=2,schedule=zb-v", "pp=4,vp=3,schedule=zb-v", "suit vp");
  llama.expect_rule("pp=5,dp=8,vp=2,schedule=interleaved", "pp=5,dp=3,vp=2,schedule=interleaved",
                    "suit vp");
  llama.expect_rule("pp=4,dp=32,schedule=gpipe", "pp=4,dp=32,schedule=1f1b", "as many");
  llama.expect_rule("pp=3,layers=0:32:0", "pp=3,layers=16:0:16", "no layers");
  ExampleJob(Launcher::torchtitan, "llama-3-8b", R"({"tie_word_embeddings": true})")
      .expect_rule("dp=2", "pp=2", "tied");
}

TEST(TorchtitanRules, HoldForExperts) {
  const ExampleJob mixtral(Launcher::torchtitan, "mixtral-8x7b");
  mixtral.expect_rule("tp=4,ep=4", "tp=4,ep=2", "at least tp");
  mixtral.expect_rule("tp=2,dp=2,ep=2,zero=3,etp=1", "tp=2,dp=2,ep=2,zero=3", "etp must be 1");
  mixtral.expect_rule("dp=4,ep=4,zero=3", "dp=4,ep=4", "ep must divide tp x");
  mixtral.expect_rule("dp=6,ep=2,zero=3", "dp=6,ep=3,zero=3", "divide the experts");
}

TEST(DeepSpeedRules, AreThoseOfItsFile) {
  const auto job = [](const std::string& name) { return ExampleJob(Launcher::deepspeed, name); };
  const ExampleJob llama = job("llama-3-8b");
  llama.expect_rule("dp=2", "pp=2", "pp must be 1");
  llama.expect_rule("dp=2", "cp=2", "cp must be 1");
  llama.expect_rule("tp=2", "tp=2,sequence_parallel=1", "sequence parallelism");
  llama.expect_rule("recompute=full", "recompute=selective", "none or full");
  llama.expect_rule("dp=4,zero=3", "dp=4,zero=3,shard_group=2", "shard_group");
  llama.expect_rule("tp=8,zero=3", "tp=16", "KV heads");
  job("gpt2").expect_rule("dp=2", "tp=2", "AutoTP is not planned");
  job("gpt-oss-120b").expect_rule("dp=2", "dp=2,ep=2", "AutoEP does not know");
  job("mixtral-8x7b").expect_rule("tp=2,ep=2", "tp=2", "ep above 1");
  job("mixtral-8x7b").expect_rule("dp=6,ep=2", "dp=6,ep=3", "divide the experts");
  job("").expect_rule("dp=8,zero=2,recompute=full", "tp=2", "config.json");
}

TEST(MaxTextRules, HoldForTheMesh) {
  ExampleJob llama(Launcher::maxtext, "llama-3-8b");
  llama.expect_rule("tp=8", "tp=16", "KV heads");
  llama.expect_rule("dp=2,zero=1", "dp=2,zero=2", "no ZeRO 2");
  llama.expect_rule("dp=4,zero=1", "dp=4,zero=1,shard_group=2", "ZeRO 1");
  llama.expect_rule("cp=2,zero=3", "cp=2,zero=1", "need zero=3");
  llama.expect_rule("dp=6,zero=3,shard_group=2", "dp=6,zero=3", "model's width");
  llama.expect_rule("dp=24", "dp=12", "node");
  llama.expect_rule("tp=2,dp=12", "dp=12,pp=2,schedule=gpipe,recompute=full", "node");
  llama.of_sequence(1026).expect_rule("tp=4", "tp=4,sequence_parallel=1", "tp x cp");
  llama.expect_rule("dp=2,zero=3", "cp=2,zero=3", "2 x cp");
  llama.with(&StepOptions::precision, "fp8")
      .expect_rule("dp=8,micro_batch=12", "dp=8", "accumulation");
  const ExampleJob mixtral(Launcher::maxtext, "mixtral-8x7b");
  mixtral.expect_rule("dp=8,ep=4,zero=3,shard_group=4", "dp=8,ep=4", "need zero=3");
  mixtral.expect_rule("dp=16,ep=8,zero=3", "dp=16,ep=16,zero=3", "divide the experts");
  ExampleJob(Launcher::maxtext, "gpt2").expect_rule("dp=2", "tp=2", "vocabulary");
  ExampleJob(Launcher::maxtext, "gpt-oss-120b").expect_rule("dp=2", "cp=2,zero=3", "sinks");
}

TEST(MaxTextRules, HoldForPipelines) {
  const std::string piped = "schedule=gpipe,recompute=full,";
  const ExampleJob llama(Launcher::maxtext, "llama-3-8b");
  llama.expect_rule(piped + "pp=2", "pp=2,schedule=1f1b,recompute=full", "gpipe");
  llama.expect_rule(piped + "pp=2", "pp=2,schedule=gpipe", "recompute");
  llama.expect_rule(piped + "pp=4,dp=8", piped + "pp=4,dp=16", "micro-batches");
  llama.expect_rule(piped + "pp=4", piped + "pp=3", "divide the layers");
  llama.expect_rule(piped + "pp=2,layers=16:16", piped + "pp=2,layers=17:15", "equal layers");
  ExampleJob(Launcher::maxtext, "deepseek-v2-lite").expect_rule("dp=3", piped + "pp=3", "alike");
  ExampleJob(Launcher::maxtext, "gemma-2-9b").expect_rule("dp=2", piped + "pp=2", "alike");
}

TEST(LauncherRefusals, NameTheModelsThatALauncherCannotBuild) {
  // Each model, and the launchers that refuse it. The last has no config.json.
  for (const auto& [name, refusing] : {std::pair{"llama-3-8b", ""},
                                       {"deepseek-v3", ""},
                                       {"gpt-oss-120b", ""},
                                       {"mistral-7b", "maxtext"},
                                       {"gpt2", "torchtitan"},
                                       {"qwen1.5-moe-a2.7b", "torchtitan maxtext"},
                                       {"nemotron-minitron-8b", "torchtitan maxtext"},
                                       {"gemma-2-9b", "megatron torchtitan"},
                                       {"gemma-3-1b", "megatron torchtitan maxtext"},
                                       {"mpt-7b", "megatron torchtitan maxtext"},
                                       {"", "megatron torchtitan maxtext"}}) {
    for (const Launcher launcher :
         {Launcher::megatron, Launcher::torchtitan, Launcher::deepspeed, Launcher::maxtext}) {
      const std::string refusal = ExampleJob(launcher, name).refusal();
      if (std::string_view(refusing).find(name_of(launcher)) == std::string_view::npos) {
        EXPECT_EQ(refusal, "") << name;
      } else {
        EXPECT_THAT(refusal, HasSubstr("--for deepspeed")) << name << " " << name_of(launcher);
      }
    }
  }
  EXPECT_EQ(ExampleJob(Launcher::maxtext, "mistral-7b").of_sequence(4096).refusal(), "");
  EXPECT_THAT(ExampleJob(Launcher::megatron, "llama-3-8b", R"({"mlp_bias": true})").refusal(),
              HasSubstr("biases"));
  EXPECT_THAT(ExampleJob(Launcher::megatron, "llama-3-8b", R"({"hidden_act": "gelu"})").refusal(),
              HasSubstr("activation"));
}

TEST(LauncherRefusals, NameTheOptionsThatAnExportCannotState) {
  const auto refusal = [](Launcher launcher, auto option, const auto& value) {
    return ExampleJob(launcher, "llama-3-8b").with(option, value).refusal();
  };
  EXPECT_EQ(refusal(Launcher::megatron, &StepOptions::precision, "fp8"), "");
  EXPECT_THAT(refusal(Launcher::torchtitan, &StepOptions::precision, "fp8"),
              HasSubstr("--precision"));
  EXPECT_THAT(refusal(Launcher::deepspeed, &StepOptions::precision, "fp8"),
              HasSubstr("--precision"));
  EXPECT_THAT(refusal(Launcher::torchtitan, &StepOptions::gradient_precision, "bf16"),
              HasSubstr("fp32"));
  EXPECT_THAT(refusal(Launcher::maxtext, &StepOptions::optimizer, "adam-8bit"),
              HasSubstr("--optimizer adam"));
  EXPECT_THAT(refusal(Launcher::megatron, &StepOptions::lora_rank, 8), HasSubstr("adapters"));
  EXPECT_THAT(
      refusal(Launcher::torchtitan, &StepOptions::frozen, std::vector<std::string>{"lm_head*"}),
      HasSubstr("frozen"));
  EXPECT_EQ(refusal(Launcher::deepspeed, &StepOptions::lora_rank, 8), "");
  EXPECT_THAT(ExampleJob(Launcher::deepspeed, "").for_inference().refusal(), HasSubstr("training"));
}

TEST(LauncherWords, AreEachLaunchersOwn) {
  const auto words = [](Launcher launcher, const std::string& recipe) {
    return ExampleJob(launcher, "mixtral-8x7b").words(recipe);
  };
  EXPECT_EQ(words(Launcher::megatron, "tp=4,pp=4,vp=4,dp=32,zero=1,sequence_parallel=1"),
            "TP 4, PP 4 (4 virtual stages), DP 32, micro-batch 1, distributed optimizer, sequence "
            "parallel");
  EXPECT_EQ(words(Launcher::torchtitan, "pp=2,vp=2,schedule=zb-v,dp=16,zero=3,shard_group=8"),
            "PP 2 (ZBVZeroBubble x 2), FSDP 8, replicate 2, micro-batch 1");
  EXPECT_EQ(words(Launcher::deepspeed, "dp=8,ep=4,zero=2,micro_batch=3"),
            "DP 8, ZeRO 2, AutoEP 4, micro-batch 3, accumulation 4");
  EXPECT_EQ(words(Launcher::maxtext, "dp=32,ep=4,zero=3,shard_group=8,recompute=full"),
            "expert 4, fsdp 2, data 4, micro-batch 1, remat full");
}

}  // namespace
}  // namespace shardwright
