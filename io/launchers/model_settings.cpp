#include "io/launchers/model_settings.h"

#include <fmt/format.h>

#include "io/huggingface/config_fields.h"

namespace shardwright {
namespace {

std::string_view defaults_of_settings(std::string_view family) {
  if (family == "mixtral") return R"({"rope_theta": 1e6, "rms_norm_eps": 1e-5})";
  if (family == "nemotron") return R"({"norm_eps": 1e-5})";
  if (family == "mpt") return R"({"layer_norm_epsilon": 1e-5})";
  if (family == "gpt2") {
    return R"({"layer_norm_epsilon": 1e-5, "attn_pdrop": 0.1, "resid_pdrop": 0.1})";
  }
  if (family == "gemma2") {
    return R"({"attn_logit_softcapping": 50, "final_logit_softcapping": 30,
               "query_pre_attn_scalar": 256})";
  }
  if (family == "deepseek_v3") {
    return R"({"routed_scaling_factor": 2.5, "n_group": 8, "topk_group": 4})";
  }
  if (family == "gpt_oss") {
    return R"({"rope_theta": 150000, "rms_norm_eps": 1e-5, "swiglu_limit": 7,
               "max_position_embeddings": 131072,
               "rope_scaling": {"rope_type": "yarn", "factor": 32, "truncate": false,
                                "original_max_position_embeddings": 4096}})";
  }
  return "{}";
}

std::optional<double> setting_number(const std::optional<JsonField>& field) {
  if (!field) return std::nullopt;
  constexpr double kMost = 1e15;
  if (field->number() < 0 || field->number() > kMost) field->reject("from 0 to 1e15");
  return field->number();
}

// Version 5 of transformers moved rope_theta and rope_scaling into rope_parameters.
RopeSettings read_rope(const ConfigFields& fields, std::int64_t positions) {
  const std::string_view group = fields.spelling("rope_scaling", "rope_parameters");
  const auto number = [&](std::string_view key, double usual) {
    return setting_number(fields.find_in(group, key)).value_or(usual);
  };
  RopeSettings rope;
  rope.base = number("rope_theta", setting_number(fields.find("rope_theta")).value_or(10'000));
  const auto type =
      fields.find_in(group, fields.find_in(group, "rope_type") ? "rope_type" : "type");
  rope.type = type ? type->text() : "default";
  rope.factor = number("factor", rope.factor);
  const auto original = fields.find_in(group, "original_max_position_embeddings");
  rope.original_positions = original ? original->positive_integer() : positions;
  rope.low_frequency_factor = number("low_freq_factor", rope.low_frequency_factor);
  rope.high_frequency_factor = number("high_freq_factor", rope.high_frequency_factor);
  rope.beta_fast = number("beta_fast", rope.beta_fast);
  rope.beta_slow = number("beta_slow", rope.beta_slow);
  rope.mscale = number("mscale", rope.mscale);
  rope.mscale_all_dim = number("mscale_all_dim", rope.mscale_all_dim);
  if (const auto truncate = fields.find_in(group, "truncate")) rope.truncates = truncate->flag();
  return rope;
}

RouterSettings read_router(const ConfigFields& fields) {
  constexpr double kUsualBalanceLoss = 0.001;
  RouterSettings router;
  router.scale = setting_number(fields.find("routed_scaling_factor")).value_or(1);
  router.balance_loss =
      setting_number(fields.find(fields.spelling("router_aux_loss_coef", "aux_loss_alpha")))
          .value_or(kUsualBalanceLoss);
  const auto method = fields.find("topk_method");
  if (method && method->text() == "greedy") return router;
  router.group_count = fields.find_size("n_group").value_or(1);
  router.groups_per_token = fields.find_size("topk_group").value_or(router.group_count);
  return router;
}

void warn_of_settings_left(const ConfigFields& fields, const Warn& warn) {
  for (const std::string_view key :
       {"attention_dropout", "attn_pdrop", "resid_pdrop", "num_nextn_predict_layers"}) {
    if (setting_number(fields.find(key)).value_or(0) > 0) warn_not_carried(key, warn);
  }
  for (const std::string_view key :
       {"scale_attn_by_inverse_layer_idx", "reorder_and_upcast_attn"}) {
    if (fields.flag(key)) warn_not_carried(key, warn);
  }
  if (fields.find("scale_attn_weights") && !fields.flag("scale_attn_weights")) {
    warn_not_carried("scale_attn_weights", warn);
  }
  for (const auto& [group, key] : {std::pair{"attn_config", "clip_qkv"},
                                   {"attn_config", "softmax_scale"},
                                   {"rope_scaling", "attention_factor"},
                                   {"rope_parameters", "attention_factor"}}) {
    if (fields.find_in(group, key)) warn_not_carried(key, warn);
  }
}

}  // namespace

ModelSettings read_model_settings(const TransformerConfig& model, const Warn& warn) {
  constexpr double kUsualEpsilon = 1e-6;
  const boost::json::value document = parse_json(model.json);
  const JsonField stated(document);
  const ConfigFields fields(stated, defaults_of_settings(model.family));
  const auto number = [&](std::string_view key) { return setting_number(fields.find(key)); };
  const std::string_view epsilon_key = model.style != BlockStyle::llama ? "layer_norm_epsilon"
                                       : model.norm == NormKind::rms    ? "rms_norm_eps"
                                                                        : "norm_eps";
  ModelSettings settings;
  settings.positions =
      model.learned_positions.value_or(fields.find_size("max_position_embeddings").value_or(1));
  settings.norm_epsilon = number(epsilon_key).value_or(kUsualEpsilon);
  settings.rope = read_rope(fields, settings.positions);
  settings.router = read_router(fields);
  settings.swiglu_limit = number("swiglu_limit").value_or(0);
  settings.attention_cap = number("attn_logit_softcapping");
  settings.logit_cap = number("final_logit_softcapping");
  settings.query_scalar = number("query_pre_attn_scalar");
  warn_of_settings_left(fields, warn);
  if (model.style == BlockStyle::llama && !stated.find("rope_theta") &&
      !fields.find_in("rope_parameters", "rope_theta")) {
    warn(fmt::format("the config.json has no rope_theta, so the file has its default of {}",
                     settings.rope.base));
  }
  return settings;
}

void warn_not_carried(std::string_view setting, const Warn& warn) {
  warn(fmt::format(
      "the file does not carry over the model's {}, so it trains a slightly different model",
      setting));
}

}  // namespace shardwright
