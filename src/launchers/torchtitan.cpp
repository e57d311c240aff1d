// The rules of torchtitan 0.4.
#include "launchers/torchtitan.h"

#include <fmt/format.h>

#include <array>

#include "launchers/each_launcher.h"

namespace shardwright {
namespace {

constexpr std::string_view kTorchtitan = "torchtitan";

std::string feature_that_torchtitan_lacks(const TransformerConfig& model) {
  constexpr auto kFamilies =
      std::to_array<std::string_view>({"llama", "mistral", "mixtral", "qwen2", "qwen3", "qwen3_moe",
                                       "deepseek_v2", "deepseek_v3", "gpt_oss"});
  const AttentionConfig& attention = model.attention;
  if (!is_among(model.family, kFamilies)) return fmt::format("a {} model", model.family);
  if (model.activation.type != "Swish") return "an MLP with another activation than SiLU";
  if (model.has_mlp_bias) return "an MLP with biases";
  if (attention.latent && attention.has_input_bias) return "latent attention with biases";
  if (attention.latent && model.experts.shared_width == 0)
    return "this model with no shared expert";
  if (attention.has_sinks && !attention.has_input_bias) return "this model without biases";
  return {};
}

std::optional<std::string> torchtitan_refusal(const Job& job) {
  constexpr auto kPrecisions = std::to_array<std::string_view>({"bf16", "fp32"});
  constexpr auto kOptimizers = std::to_array<std::string_view>({"adam", "adam-bf16"});
  if (auto refusal = refusal_of_whole_job(job, kTorchtitan, kOptimizers)) return refusal;
  if (auto refusal = refusal_of_step(job, kTorchtitan, kPrecisions)) return refusal;
  if (job.deployment.training.gradient_precision.value_or(kFloat32).bytes != kFloat32.bytes) {
    return "torchtitan keeps gradients in fp32; leave out --gradient-precision";
  }
  const std::string feature = feature_that_torchtitan_lacks(*job.model);
  return feature.empty() ? std::nullopt : std::optional(cannot_build(kTorchtitan, feature));
}

std::string_view broken_torchtitan_split(const Job& job, const GivenRecipe& recipe) {
  const TransformerConfig& model = *job.model;
  const std::int64_t tp = recipe.tensor;
  const std::int64_t tokens = recipe.micro_batch.value() * job.sequence;
  if (model.attention.head_count % tp != 0) return "tp must divide the attention heads";
  if (model.attention.key_value_head_count % tp != 0) return "tp must divide the KV heads";
  if (!splits_dense_mlps(model, tp)) return "tp must divide the width of the MLP";
  if (recipe.context > 1 && tokens % (2 * recipe.context) != 0) {
    return "2 x cp must divide the tokens of a micro-batch";
  }
  if (recipe.is_sequence_parallel && tokens % (tp * recipe.context) != 0) {
    return "tp x cp must divide the tokens of a micro-batch under sequence parallelism";
  }
  if (!divides_experts(model, recipe.expert)) return "ep must divide the experts";
  if (model.experts.count > 0 && tp > 1) {
    if (recipe.expert < tp) return "ep must be at least tp";
    if (!recipe.has_experts_on_tensor_axis()) return "tp does not split experts, so etp must be 1";
  }
  return {};
}

std::string_view broken_torchtitan_sharding(const GivenRecipe& recipe) {
  if (recipe.zero == 1) return "it has FSDP (zero=2 or 3) but no ZeRO 1";
  if (recipe.shard_count() % recipe.context != 0) {
    return "cp shards the weights, so it needs zero=2 or 3 and must divide shard_group";
  }
  if (recipe.shard_count() * recipe.tensor % recipe.expert != 0) {
    return "ep must divide tp x the devices that shard the weights";
  }
  return {};
}

std::string_view broken_torchtitan_pipeline(const Job& job, const GivenRecipe& recipe) {
  if (recipe.stages == 1) return {};
  const Schedule schedule = recipe.schedule_for(job.batch);
  if (job.model->ties_embeddings) return "tied embeddings need pp=1";
  if (torchtitan_name_of(schedule.kind).empty()) {
    return "the schedule must be gpipe, 1f1b, interleaved or zb-v";
  }
  if (!schedule.is_defined()) return "the schedule must suit vp and the micro-batches";
  if (schedule.kind == ScheduleKind::one_f_one_b && schedule.micro_batches < recipe.stages) {
    return "1f1b needs at least as many micro-batches as stages";
  }
  return has_empty_part(recipe) ? "only the first and the last part may have no layers" : "";
}

std::string_view broken_torchtitan_rule(const Job& job, const GivenRecipe& recipe) {
  if (const auto rule = broken_torchtitan_sharding(recipe); !rule.empty()) return rule;
  if (const auto rule = broken_torchtitan_split(job, recipe); !rule.empty()) return rule;
  return broken_torchtitan_pipeline(job, recipe);
}

std::string torchtitan_words(const Job& job, const GivenRecipe& recipe) {
  const std::int64_t shards = std::max<std::int64_t>(recipe.shard_count() / recipe.context, 1);
  LayoutWords words;
  words.add_degree("TP", recipe.tensor);
  if (recipe.stages > 1) {
    const Schedule schedule = recipe.schedule_for(job.batch);
    const std::string_view name = torchtitan_name_of(schedule.kind);
    words.add(fmt::format("PP {} ({}{})", recipe.stages,
                          name.empty() ? name_of(schedule.kind) : name,
                          schedule.chunks > 1 ? fmt::format(" x {}", schedule.chunks) : ""));
  }
  words.add_degree("CP", recipe.context);
  words.add_degree("FSDP", shards);
  words.add_degree("replicate", recipe.data / shards);
  words.add_degree("EP", recipe.expert);
  words.add(fmt::format("micro-batch {}", recipe.micro_batch.value_or(1)));
  if (recipe.zero == 2) words.add("no resharding");
  if (recipe.is_sequence_parallel) words.add("sequence parallel");
  if (recipe.recompute == Recompute::selective) words.add("default remat");
  if (recipe.recompute == Recompute::always) words.add("full remat");
  return words.text();
}

}  // namespace

std::string_view torchtitan_name_of(ScheduleKind kind) {
  switch (kind) {
    case ScheduleKind::gpipe:
      return "GPipe";
    case ScheduleKind::one_f_one_b:
      return "1F1B";
    case ScheduleKind::interleaved:
      return "Interleaved1F1B";
    case ScheduleKind::zb_v:
      return "ZBVZeroBubble";
    default:
      return {};
  }
}

LauncherRules torchtitan_rules() {
  return {.title = kTorchtitan,
          .unpriced = "InterleavedZeroBubble, DualPipeV, Ulysses, MXFP8 and offloading",
          .refusal_of = torchtitan_refusal,
          .broken_rule = broken_torchtitan_rule,
          .words_for = torchtitan_words,
          .has_uneven_stages = true};
}

}  // namespace shardwright
