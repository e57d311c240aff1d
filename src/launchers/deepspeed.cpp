// The rules of DeepSpeed 0.20, for what its JSON file can say.
#include <fmt/format.h>

#include <array>

#include "launchers/each_launcher.h"

namespace shardwright {
namespace {

constexpr std::string_view kDeepSpeed = "DeepSpeed";

// The model, its frozen weights and its optimizer are in the user's code, so any will do.
std::optional<std::string> deepspeed_refusal(const Job& job) {
  constexpr auto kPrecisions = std::to_array<std::string_view>({"bf16", "fp16", "fp32"});
  return refusal_of_step(job, kDeepSpeed, kPrecisions);
}

std::string_view broken_autoep_rule(const TransformerConfig& model, const GivenRecipe& recipe) {
  constexpr auto kFamilies = std::to_array<std::string_view>(
      {"mixtral", "qwen2_moe", "qwen3_moe", "deepseek_v2", "deepseek_v3"});
  if (!divides_experts(model, recipe.expert)) return "ep must divide the experts";
  if (recipe.expert > 1 && !is_among(model.family, kFamilies)) {
    return "AutoEP does not know this model, so ep must be 1";
  }
  if (model.experts.count > 0 && recipe.tensor > 1 && !recipe.has_experts_on_tensor_axis()) {
    return "tp does not split experts, so it needs ep above 1 and etp=1";
  }
  return {};
}

std::string_view broken_autotp_rule(const TransformerConfig& model, std::int64_t tp) {
  constexpr auto kFamilies = std::to_array<std::string_view>(
      {"llama", "mistral", "mixtral", "qwen2", "qwen2_moe", "qwen3", "qwen3_moe", "deepseek_v2",
       "deepseek_v3", "gemma", "gemma2", "gemma3_text", "nemotron"});
  if (tp == 1) return {};
  if (!is_among(model.family, kFamilies))
    return "AutoTP is not planned for this family, so tp must be 1";
  if (model.attention.key_value_head_count % tp != 0) {
    return "tp must divide the KV heads to split them evenly";
  }
  return splits_dense_mlps(model, tp) ? "" : "tp must divide the width of the MLP";
}

std::string_view broken_deepspeed_rule(const Job& job, const GivenRecipe& recipe) {
  if (recipe.stages > 1) return "its pipelines are made in code, so pp must be 1";
  if (recipe.context > 1) return "its Ulysses attention is set up in code, so cp must be 1";
  if (recipe.is_sequence_parallel) return "AutoTP has no sequence parallelism";
  if (recipe.recompute == Recompute::selective) return "recompute must be none or full";
  if (recipe.zero > 0 && recipe.shard_count() != recipe.data) {
    return "ZeRO shards over all replicas, so shard_group must be dp";
  }
  if (job.model == nullptr) {
    const bool is_split = recipe.tensor > 1 || recipe.expert > 1;
    return is_split ? "AutoTP and AutoEP need a model of transformers, given by its config.json"
                    : "";
  }
  if (const auto rule = broken_autoep_rule(*job.model, recipe); !rule.empty()) return rule;
  return broken_autotp_rule(*job.model, recipe.tensor);
}

std::string deepspeed_words(const Job& job, const GivenRecipe& recipe) {
  LayoutWords words;
  words.add_degree("AutoTP", recipe.tensor);
  words.add(fmt::format("DP {}, ZeRO {}", recipe.data, recipe.zero));
  words.add_degree("AutoEP", recipe.expert);
  words.add(fmt::format("micro-batch {}", recipe.micro_batch.value()));
  words.add_degree("accumulation", recipe.schedule_for(job.batch).micro_batches);
  if (recipe.recompute != Recompute::never) words.add("gradient checkpointing");
  return words.text();
}

}  // namespace

LauncherRules deepspeed_rules() {
  return {
      .title = kDeepSpeed,
      .unpriced = "offloading, ZeRO++, uneven AutoTP, and what needs code: pipelines and Ulysses",
      .refusal_of = deepspeed_refusal,
      .broken_rule = broken_deepspeed_rule,
      .words_for = deepspeed_words};
}

}  // namespace shardwright
