// The rules of MaxText 0.2, on GPUs.
#include "launchers/maxtext.h"

#include <fmt/format.h>

#include "launchers/each_launcher.h"

namespace shardwright {
namespace {

constexpr std::string_view kMaxText = "MaxText";

bool has_maxtext_windows(const Job& job) {
  const std::vector<LayerConfig>& layers = job.model->layers;
  if (!has_paired_layers(*job.model)) return !job.has_windows();
  for (std::size_t i = 0; i < layers.size(); ++i) {
    const auto expected = i % 2 == 0 ? job.window_of(layers[0]) : std::nullopt;
    if (job.window_of(layers[i]) != expected) return false;
  }
  return true;
}

std::string feature_that_maxtext_lacks(const Job& job) {
  const TransformerConfig& model = *job.model;
  const AttentionConfig& attention = model.attention;
  if (maxtext_block_of(model.family).empty()) {
    return fmt::format("a {} model from its shape", model.family);
  }
  if (has_paired_layers(model) && model.layers.size() % 2 != 0) return "an odd number of layers";
  if (!has_maxtext_windows(job)) return "sliding windows in these layers";
  if (model.experts.count > 0 && has_dense_layers(model) && !attention.latent) {
    return "dense layers among those with experts";
  }
  if (model.activation.is_squared) return "a squared activation";
  const bool has_biases = model.family == "gpt2" || model.family == "gpt_oss";
  if (!has_biases && (attention.has_output_bias || model.has_mlp_bias)) return "these biases";
  return {};
}

std::optional<std::string> maxtext_refusal(const Job& job) {
  constexpr auto kPrecisions = std::to_array<std::string_view>({"bf16", "fp8"});
  constexpr auto kOptimizers = std::to_array<std::string_view>({"adam"});
  if (auto refusal = refusal_of_whole_job(job, kMaxText, kOptimizers)) return refusal;
  if (auto refusal = refusal_of_step(job, kMaxText, kPrecisions)) return refusal;
  const std::string feature = feature_that_maxtext_lacks(job);
  return feature.empty() ? std::nullopt : std::optional(cannot_build(kMaxText, feature));
}

std::string_view broken_maxtext_split(const Job& job, const GivenRecipe& recipe) {
  const TransformerConfig& model = *job.model;
  const std::int64_t tp = recipe.tensor;
  if (model.attention.key_value_head_count % tp != 0) return "tp must divide the KV heads";
  if (!splits_dense_mlps(model, tp) || model.experts.width % tp != 0) {
    return "tp must divide the width of the MLP";
  }
  if (model.vocabulary_size % tp != 0) return "tp must divide the vocabulary";
  if (!divides_experts(model, recipe.expert)) return "ep must divide the experts";
  if (recipe.context > 1 && job.sequence % (2 * recipe.context) != 0) {
    return "2 x cp must divide the sequence";
  }
  if (recipe.context > 1 && model.attention.has_sinks) return "attention with sinks needs cp=1";
  if (recipe.is_sequence_parallel && job.sequence % (tp * recipe.context) != 0) {
    return "tp x cp must divide the sequence under sequence parallelism";
  }
  return {};
}

std::string_view broken_maxtext_sharding(const TransformerConfig& model,
                                         const GivenRecipe& recipe) {
  const std::int64_t weight_shards = recipe.zero == 3 ? recipe.shard_count() : 1;
  if (recipe.zero == 2) return "it has no ZeRO 2";
  if (recipe.data % recipe.expert != 0) return "ep is taken out of dp, and must divide it";
  if (weight_shards % (recipe.context * recipe.expert) != 0) {
    return "cp and ep shard the weights, so they need zero=3, and cp x ep must divide shard_group";
  }
  if (recipe.zero == 1 && recipe.shard_count() != recipe.data) {
    return "ZeRO 1 shards over all replicas, so shard_group must be dp";
  }
  if (model.width % weight_shards != 0) return "shard_group must divide the model's width";
  return {};
}

std::string_view broken_maxtext_pipeline(const Job& job, const GivenRecipe& recipe) {
  const TransformerConfig& model = *job.model;
  const Schedule schedule = recipe.schedule_for(job.batch);
  if (recipe.stages == 1) {
    const bool accumulates_fp8 = schedule.micro_batches > 1 && job.precision() == "fp8";
    return accumulates_fp8 ? "fp8 allows no gradient accumulation" : "";
  }
  const std::int64_t layers = std::ssize(model.layers);
  if (schedule.kind != ScheduleKind::gpipe || schedule.chunks > 1) {
    return "the schedule must be gpipe, with vp=1";
  }
  if (recipe.recompute == Recompute::never) return "a pipeline needs recompute=selective or full";
  if (schedule.micro_batches % recipe.stages != 0) return "pp must divide the micro-batches";
  if (layers % recipe.stages != 0) return "pp must divide the layers";
  const auto is_uneven = [&](std::int64_t count) { return count != layers / recipe.stages; };
  if (std::ranges::any_of(recipe.layers, is_uneven)) return "all stages must have equal layers";
  if (has_paired_layers(model) || (model.experts.count > 0 && has_dense_layers(model))) {
    return "all layers of a pipeline must be alike";
  }
  return {};
}

// All ici_ axes lie inside all dcn_ axes, so only an order that nests with a slice is kept.
bool nests_with_slices(const Job& job, const GivenRecipe& recipe) {
  const std::int64_t slice = devices_per_slice(job, recipe);
  std::int64_t group = 1;
  for (const MaxTextAxis& axis : maxtext_axes(recipe)) {
    group *= axis.size;
    if (slice % group != 0 && group % slice != 0) return false;
  }
  return true;
}

std::string_view broken_maxtext_rule(const Job& job, const GivenRecipe& recipe) {
  if (const auto rule = broken_maxtext_sharding(*job.model, recipe); !rule.empty()) return rule;
  if (const auto rule = broken_maxtext_split(job, recipe); !rule.empty()) return rule;
  if (const auto rule = broken_maxtext_pipeline(job, recipe); !rule.empty()) return rule;
  return nests_with_slices(job, recipe) ? "" : "each group must divide a node, or be whole nodes";
}

std::string maxtext_words(const Job& /*job*/, const GivenRecipe& recipe) {
  LayoutWords words;
  for (const MaxTextAxis& axis : maxtext_axes(recipe)) words.add_degree(axis.name, axis.size);
  words.add(fmt::format("micro-batch {}", recipe.micro_batch.value_or(1)));
  if (recipe.zero == 1) words.add("ZeRO 1");
  if (recipe.recompute == Recompute::selective) words.add("remat minimal");
  if (recipe.recompute == Recompute::always) words.add("remat full");
  return words.text();
}

}  // namespace

std::string_view maxtext_block_of(std::string_view family) {
  constexpr auto kOwnNames = std::to_array<std::string_view>(
      {"mistral", "mixtral", "qwen2", "qwen3", "qwen3_moe", "gemma", "gemma2", "gpt_oss"});
  if (family == "llama") return "llama2";
  if (family == "gpt2") return "gpt3";
  if (family == "deepseek_v2" || family == "deepseek_v3") return "deepseek";
  const auto* const name = std::ranges::find(kOwnNames, family);
  return name == kOwnNames.end() ? "" : *name;
}

bool has_paired_layers(const TransformerConfig& model) {
  return model.family == "gemma2" || model.family == "gpt_oss";
}

std::array<MaxTextAxis, 6> maxtext_axes(const GivenRecipe& recipe) {
  const std::int64_t others = recipe.context * recipe.expert;
  const std::int64_t fsdp =
      recipe.zero == 3 ? std::max<std::int64_t>(recipe.shard_count() / others, 1) : 1;
  return {{{"expert", recipe.expert},
           {recipe.is_sequence_parallel ? "tensor_sequence" : "tensor", recipe.tensor},
           {"context", recipe.context},
           {"fsdp", fsdp},
           {"data", recipe.data / recipe.expert / fsdp},
           {"pipeline", recipe.stages}}};
}

std::int64_t devices_per_slice(const Job& job, const GivenRecipe& recipe) {
  return std::min(job.deployment.cluster.devices_per_node(), recipe.device_count());
}

LauncherRules maxtext_rules() {
  return {.title = kMaxText,
          .unpriced =
              "circular pipelines, pipelines over only some layers, finer remat policies "
              "and offloading",
          .refusal_of = maxtext_refusal,
          .broken_rule = broken_maxtext_rule,
          .words_for = maxtext_words,
          .has_closest_experts = true};
}

}  // namespace shardwright
