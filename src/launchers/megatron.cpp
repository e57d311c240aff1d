// The rules of megatron-core 0.21.
#include <fmt/format.h>

#include <array>

#include "launchers/each_launcher.h"

namespace shardwright {
namespace {

constexpr std::string_view kMegatron = "Megatron";

// One flag gives biases to all projections, and another to those of queries, keys and values.
bool has_megatron_biases(const TransformerConfig& model) {
  const bool has_bias = model.attention.has_output_bias;
  if (has_bias && (model.attention.latent || !model.attention.has_input_bias)) return false;
  if (has_dense_layers(model) && model.has_mlp_bias != has_bias) return false;
  return model.experts.count == 0 || model.experts.has_bias == has_bias;
}

bool has_megatron_activation(const TransformerConfig& model) {
  const ActivationConfig& activation = model.activation;
  if (model.has_mlp_gate && model.style == BlockStyle::llama) return activation.type == "Swish";
  return activation.type == "Gelu" || activation.is_squared;
}

std::string feature_that_megatron_lacks(const TransformerConfig& model) {
  constexpr auto kFamilies = std::to_array<std::string_view>(
      {"llama", "mistral", "mixtral", "qwen2", "qwen2_moe", "qwen3", "qwen3_moe", "deepseek_v2",
       "deepseek_v3", "gpt_oss", "gpt2", "mpt", "nemotron"});
  if (model.scales_embeddings) return "scaled embeddings from its arguments";
  if (!is_among(model.family, kFamilies)) return fmt::format("a {} model", model.family);
  if (model.style == BlockStyle::mpt && !model.learned_positions) return "ALiBi";
  if (model.norm == NormKind::layer_without_bias) return "a LayerNorm without a bias";
  if (!has_megatron_activation(model)) return "an MLP with this activation from its arguments";
  if (!has_megatron_biases(model)) return "biases on only these projections";
  return {};
}

std::optional<std::string> megatron_refusal(const Job& job) {
  constexpr auto kPrecisions = std::to_array<std::string_view>({"bf16", "fp16", "fp8"});
  constexpr auto kOptimizers = std::to_array<std::string_view>({"adam", "adam-bf16"});
  if (auto refusal = refusal_of_whole_job(job, kMegatron, kOptimizers)) return refusal;
  if (auto refusal = refusal_of_step(job, kMegatron, kPrecisions)) return refusal;
  const std::string feature = feature_that_megatron_lacks(*job.model);
  return feature.empty() ? std::nullopt : std::optional(cannot_build(kMegatron, feature));
}

std::string_view broken_megatron_split(const Job& job, const GivenRecipe& recipe) {
  const AttentionConfig& attention = job.model->attention;
  const std::int64_t tp = recipe.tensor;
  const std::int64_t groups = attention.key_value_head_count;
  if (attention.head_count % tp != 0) return "tp must divide the attention heads";
  if (groups % tp != 0 && tp % groups != 0) return "tp and the KV heads must divide one another";
  if (2 * groups * attention.head_width % tp != 0) return "tp must divide the keys' width";
  if (!splits_dense_mlps(*job.model, tp)) return "tp must divide the width of the MLP";
  if (recipe.context > 1 && job.sequence % (2 * recipe.context) != 0) {
    return "2 x cp must divide the sequence";
  }
  if (recipe.context > 1 && attention.has_sinks) return "attention with sinks needs cp=1";
  if (recipe.is_sequence_parallel && job.sequence / recipe.context % tp != 0) {
    return "tp x cp must divide the sequence under sequence parallelism";
  }
  return {};
}

std::string_view broken_megatron_experts(const TransformerConfig& model,
                                         const GivenRecipe& recipe) {
  if (!divides_experts(model, recipe.expert)) return "ep must divide the experts";
  if (model.experts.count == 0) return {};
  const std::int64_t etp = recipe.has_experts_on_tensor_axis() ? 1 : recipe.tensor;
  const std::int64_t devices = recipe.tensor * recipe.context * recipe.data;
  if (recipe.tensor > 1 && !recipe.is_sequence_parallel) {
    return "experts with tp need sequence parallelism";
  }
  if (devices % (etp * recipe.expert) != 0) return "etp x ep must divide a stage's devices";
  if (model.experts.width % etp != 0) return "etp must divide the width of an expert";
  if (model.experts.has_bias && etp > 1) return "experts with biases need etp=1";
  const std::int64_t instances = recipe.context * recipe.data / recipe.shard_count();
  if (recipe.zero > 0 &&
      devices / (etp * recipe.expert) % std::max<std::int64_t>(instances, 1) != 0) {
    return "the optimizer's instances must divide the experts' data degree";
  }
  return {};
}

std::string_view broken_megatron_pipeline(const Job& job, const GivenRecipe& recipe) {
  if (recipe.stages == 1) return {};
  const Schedule schedule = recipe.schedule_for(job.batch);
  if (has_empty_part(recipe)) return "only the first and the last part may have no layers";
  if (schedule.kind == ScheduleKind::one_f_one_b) return {};
  if (schedule.kind != ScheduleKind::interleaved) return "the schedule must be 1f1b or interleaved";
  if (schedule.micro_batches % recipe.stages != 0) {
    return "pp must divide the micro-batches of an interleaved schedule";
  }
  return {};
}

std::string_view broken_megatron_rule(const Job& job, const GivenRecipe& recipe) {
  if (const auto rule = broken_megatron_split(job, recipe); !rule.empty()) return rule;
  if (const auto rule = broken_megatron_experts(*job.model, recipe); !rule.empty()) return rule;
  if (recipe.zero == 0 && job.deployment.training.optimizer.name == "adam-bf16") {
    return "moments in bf16 need the distributed optimizer (zero=1)";
  }
  return broken_megatron_pipeline(job, recipe);
}

std::string megatron_words(const Job& /*job*/, const GivenRecipe& recipe) {
  constexpr auto kZeroNames =
      std::to_array<std::string_view>({"", "distributed optimizer", "FSDP (optim_grads)", "FSDP"});
  LayoutWords words;
  words.add_degree("TP", recipe.tensor);
  if (recipe.chunks > 1) {
    words.add(fmt::format("PP {} ({} virtual stages)", recipe.stages, *recipe.chunks));
  } else {
    words.add_degree("PP", recipe.stages);
  }
  words.add_degree("CP", recipe.context);
  words.add(fmt::format("DP {}", recipe.data));
  words.add_degree("EP", recipe.expert);
  if (recipe.has_experts_on_tensor_axis()) words.add("ETP 1");
  words.add(fmt::format("micro-batch {}", recipe.micro_batch.value_or(1)));
  if (recipe.zero > 0) {
    const std::int64_t instances = recipe.context * recipe.data / recipe.shard_count();
    words.add(fmt::format("{}{}", kZeroNames.at(recipe.zero),
                          instances > 1 ? fmt::format(" ({} instances)", instances) : ""));
  }
  if (recipe.is_sequence_parallel) words.add("sequence parallel");
  if (recipe.recompute == Recompute::selective) words.add("selective recompute");
  if (recipe.recompute == Recompute::always) words.add("full recompute");
  return words.text();
}

}  // namespace

LauncherRules megatron_rules() {
  return {.title = kMegatron,
          .unpriced =
              "offloading, recomputing only some layers, and context parallelism by "
              "all-to-all",
          .refusal_of = megatron_refusal,
          .broken_rule = broken_megatron_rule,
          .words_for = megatron_words,
          .has_uneven_stages = true};
}

}  // namespace shardwright
