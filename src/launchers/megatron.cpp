#include "launchers/each_launcher.h"

namespace shardwright {
namespace {

std::optional<std::string> megatron_refusal(const Job& job) {
  if (job.model == nullptr) return "Megatron builds the model from its shape; give a config.json";
  return std::nullopt;
}

std::string_view broken_megatron_rule(const Job& job, const GivenRecipe& recipe) {
  const TransformerConfig& model = *job.model;
  const std::int64_t tp = recipe.tensor;
  const std::int64_t groups = model.attention.key_value_head_count;
  const Schedule schedule = recipe.schedule_for(job.batch);
  const bool has_experts = model.experts.count > 0;
  if (model.attention.head_count % tp != 0) return "tp must divide the attention heads";
  if (groups % tp != 0 && tp % groups != 0) return "tp and the KV heads must divide one another";
  if (model.mlp_width % tp != 0) return "tp must divide the width of the MLP";
  if (recipe.context > 1 && job.sequence % (2 * recipe.context) != 0) {
    return "2 x cp must divide the sequence";
  }
  if (recipe.is_sequence_parallel && job.sequence / recipe.context % tp != 0) {
    return "tp x cp must divide the sequence";
  }
  if (has_experts && tp > 1 && !recipe.is_sequence_parallel) {
    return "experts with tp need sequence_parallel";
  }
  if (has_experts && model.experts.count % recipe.expert != 0) return "ep must divide the experts";
  if (schedule.kind == ScheduleKind::interleaved) {
    return schedule.micro_batches % recipe.stages == 0 ? "" : "pp must divide the micro-batches";
  }
  return schedule.kind == ScheduleKind::one_f_one_b ? "" : "the schedule must be 1f1b";
}

}  // namespace

LauncherRules megatron_rules() {
  return {"Megatron",
          "",
          megatron_refusal,
          broken_megatron_rule,
          [](const Job&, const GivenRecipe& recipe) { return recipe_text(recipe); },
          true};
}

LauncherRules torchtitan_rules() { return megatron_rules(); }
LauncherRules deepspeed_rules() { return megatron_rules(); }
LauncherRules maxtext_rules() { return megatron_rules(); }

}  // namespace shardwright
