// The families with layer norms that descend from GPT-2.
#include <fmt/format.h>

#include <array>

#include "io/huggingface/config_families.h"
#include "io/huggingface/config_parts.h"

namespace shardwright {
namespace {

// These families have their own names for the three sizes, and take Llama's as aliases.
TransformerConfig read_like_gpt2(const ConfigFields& fields, std::string_view own_layers_key,
                                 std::string_view own_width_key, std::string_view own_heads_key,
                                 bool has_bias) {
  const std::string_view width_key = fields.spelling(own_width_key, "hidden_size");
  TransformerConfig config =
      read_outline(fields, fields.spelling(own_layers_key, "num_hidden_layers"), width_key);
  config.attention = read_plain_attention(
      fields, width_key, fields.spelling(own_heads_key, "num_attention_heads"), has_bias);
  config.has_mlp_bias = has_bias;
  config.norm = has_bias ? NormKind::layer : NormKind::layer_without_bias;
  return config;
}

TransformerConfig read_gpt2(const ConfigFields& fields) {
  refuse_flag(fields, "add_cross_attention");
  TransformerConfig config = read_like_gpt2(fields, "n_layer", "n_embd", "n_head", true);
  config.style = BlockStyle::gpt2;
  config.mlp_width = fields.find_size("n_inner").value_or(4 * config.width);
  config.activation = read_activation(fields["activation_function"]);
  config.learned_positions = fields.size(fields.spelling("n_positions", "max_position_embeddings"));
  return config;
}

// These settings of llm-foundry would change the graph.
void refuse_variants_of_mpt(const ConfigFields& fields) {
  const auto expect_text = [&](std::string_view group, std::string_view key, const char* text) {
    const auto field = fields.find_in(group, key);
    if (field && field->text() != text) field->reject(text);
  };
  expect_text("attn_config", "attn_type", "multihead_attention");
  expect_text("ffn_config", "ffn_type", "mptmlp");
  for (const std::string_view key : {"prefix_lm", "qk_ln", "rope"}) {
    const auto field = fields.find_in("attn_config", key);
    if (field && field->flag()) field->reject("false");
  }
}

// ALiBi takes the table's place. It is the default in transformers but not in llm-foundry, so a
// file that asks for the table and is silent on ALiBi gets the table.
bool mpt_learns_positions(const ConfigFields& fields) {
  const auto alibi = fields.find_in("attn_config", "alibi");
  if (!alibi) return fields.flag("learned_pos_emb");
  return !alibi->flag() && (!fields.find("learned_pos_emb") || fields.flag("learned_pos_emb"));
}

TransformerConfig read_mpt(const ConfigFields& fields) {
  refuse_variants_of_mpt(fields);
  TransformerConfig config =
      read_like_gpt2(fields, "n_layers", "d_model", "n_heads", !fields.flag("no_bias"));
  config.style = BlockStyle::mpt;
  config.mlp_width = fields.size("expansion_ratio") * config.width;
  config.activation = {"Gelu"};
  if (mpt_learns_positions(fields)) config.learned_positions = fields.size("max_seq_len");
  config.extends_positions = true;  // llm-foundry sets max_seq_len to each run's sequence.
  return config;
}

void read_dbrx_experts(const ConfigFields& fields, TransformerConfig& config) {
  const ConfigFields ffn =
      fields.group("ffn_config", R"({"ffn_hidden_size": 3584, "moe_num_experts": 4, "moe_top_k": 1,
                                     "moe_normalize_expert_weights": 1})");
  if (const auto name = ffn.find_in("ffn_act_fn", "name"))
    config.activation = read_activation(*name);
  config.experts = read_experts(ffn, "moe_num_experts", "ffn_hidden_size", "moe_top_k");
  config.experts.normalises_scores = ffn.find("moe_normalize_expert_weights").has_value();
  config.experts.has_separate_gate = true;
  config.experts.router_name = "router.layer";
  set_layers(config.layers, &LayerConfig::has_experts, every_layer);
}

TransformerConfig read_dbrx(const ConfigFields& fields) {
  TransformerConfig config = read_like_gpt2(fields, "n_layers", "d_model", "n_heads", false);
  read_key_heads(fields.group("attn_config", R"({"kv_n_heads": 1})"), "kv_n_heads",
                 config.attention);
  read_dbrx_experts(fields, config);
  config.names = {.body = "transformer",
                  .embedding = "wte",
                  .layers = "blocks",
                  .last_norm = "norm_f",
                  .norm_before_mixer = "norm_attn_norm.norm_1",
                  .norm_before_mlp = "norm_attn_norm.norm_2",
                  .attention = "norm_attn_norm.attn",
                  .mlp = "ffn",
                  .fused_qkv = "Wqkv",
                  .attention_output = "out_proj"};
  return config;
}

// The layers that BLOOM, Falcon and GPT-NeoX all took from Megatron-LM, with BLOOM's other names.
void use_megatron_layers(TransformerConfig& config) {
  config.norm = NormKind::layer;
  config.has_mlp_gate = false;
  config.names = {.body = "transformer",
                  .embedding = "word_embeddings",
                  .layers = "h",
                  .last_norm = "ln_f",
                  .attention = "self_attention",
                  .fused_qkv = "query_key_value",
                  .attention_output = "dense",
                  .mlp_up = "dense_h_to_4h",
                  .mlp_down = "dense_4h_to_h"};
}

// Early files of BLOOM and Falcon have another name for the width.
std::string_view bloom_width_key(const ConfigFields& fields) {
  return fields.spelling("hidden_size", "n_embed");
}

TransformerConfig read_bloom(const ConfigFields& fields) {
  TransformerConfig config =
      read_like_gpt2(fields, "n_layer", bloom_width_key(fields), "n_head", true);
  use_megatron_layers(config);
  if (fields.flag("apply_residual_connection_post_layernorm"))
    config.residuals = Residuals::from_norm;
  config.names.embedding_norm = "word_embeddings_layernorm";
  config.mlp_width = 4 * config.width;
  config.activation = {"Gelu"};
  set_layers(config.layers, &LayerConfig::rotates, no_layer);
  return config;
}

TransformerConfig read_falcon(const ConfigFields& fields) {
  TransformerConfig config = read_like_gpt2(fields, "num_hidden_layers", bloom_width_key(fields),
                                            "num_attention_heads", fields.flag("bias"));
  use_megatron_layers(config);
  config.mlp_width = fields.find_size("ffn_hidden_size").value_or(4 * config.width);
  config.activation = read_activation(fields["activation"]);
  if (fields.flag("alibi")) set_layers(config.layers, &LayerConfig::rotates, no_layer);
  const bool is_new = fields.flag("new_decoder_architecture");
  if (is_new) read_key_heads(fields, "num_kv_heads", config.attention);
  if (!is_new && fields.flag("multi_query")) config.attention.key_value_head_count = 1;
  if (!fields.flag("parallel_attn")) return config;
  config.residuals = Residuals::parallel;
  const bool has_two_norms = is_new && fields.find_size("num_ln_in_parallel_attn").value_or(2) == 2;
  if (has_two_norms) config.names.norm_before_mixer = "ln_attn";
  config.names.norm_before_mlp = has_two_norms ? "ln_mlp" : "";
  return config;
}

TransformerConfig read_gpt_neox(const ConfigFields& fields) {
  TransformerConfig config = read_decoder(fields);
  config.attention = read_plain_attention(fields, "hidden_size", "num_attention_heads",
                                          fields.flag("attention_bias"));
  config.attention.rotary_width =
      read_rotary_width(fields, config.attention.head_width, "rotary_pct");
  config.has_mlp_bias = true;
  if (fields.flag("use_parallel_residual")) config.residuals = Residuals::parallel;
  use_megatron_layers(config);
  config.names.body = "gpt_neox";
  config.names.embedding = "embed_in";
  config.names.layers = "layers";
  config.names.last_norm = "final_layer_norm";
  config.names.attention = "attention";
  return config;
}

void place_opt_norms(const ConfigFields& fields, TransformerConfig& config) {
  config.norm = fields.flag("layer_norm_elementwise_affine") ? NormKind::layer
                                                             : NormKind::layer_without_weights;
  DecoderNames& names = config.names;
  names.norm_before_mixer = "self_attn_layer_norm";
  names.norm_before_mlp = "final_layer_norm";
  names.last_norm = fields.flag("_remove_final_layer_norm") ? "" : "final_layer_norm";
  if (fields.flag("do_layer_norm_before")) return;
  config.residuals = Residuals::normalised;
  std::swap(names.norm_before_mixer, names.norm_after_mixer);
  std::swap(names.norm_before_mlp, names.norm_after_mlp);
  names.last_norm = "";
}

TransformerConfig read_opt(const ConfigFields& fields) {
  TransformerConfig config = read_like_gpt2(fields, "num_hidden_layers", "hidden_size",
                                            "num_attention_heads", fields.flag("enable_bias"));
  config.mlp_width = fields.size("ffn_dim");
  config.has_mlp_gate = false;
  config.activation = read_activation(fields["activation_function"]);
  config.learned_positions = fields.size("max_position_embeddings");
  set_layers(config.layers, &LayerConfig::rotates, no_layer);
  if (const auto width = fields.find_size("word_embed_proj_dim"); width != config.width) {
    config.embedding_width = width;
  }
  config.names = {.body = "model.decoder",
                  .mlp = "",
                  .attention_output = "out_proj",
                  .mlp_up = "fc1",
                  .mlp_down = "fc2"};
  place_opt_norms(fields, config);
  return config;
}

constexpr std::array<ConfigFamily, 7> kGptFamilies{{
    {"bloom", read_bloom, R"({"vocab_size": 250880, "n_head": 8, "tie_word_embeddings": true})"},
    {"dbrx", read_dbrx, R"({"vocab_size": 32000, "n_heads": 16})"},
    {"falcon", read_falcon,
     R"({"vocab_size": 65024, "num_attention_heads": 71, "activation": "gelu",
         "multi_query": true, "parallel_attn": true, "tie_word_embeddings": true})"},
    {"gpt2", read_gpt2,
     R"({"vocab_size": 50257, "n_positions": 1024, "n_head": 12, "activation_function": "gelu",
         "tie_word_embeddings": true})"},
    {"gpt_neox", read_gpt_neox,
     R"({"vocab_size": 50432, "intermediate_size": 24576, "num_attention_heads": 64,
         "hidden_act": "gelu", "attention_bias": true, "rotary_pct": 0.25,
         "use_parallel_residual": true})"},
    {"mpt", read_mpt,
     R"({"vocab_size": 50368, "n_heads": 16, "expansion_ratio": 4, "max_seq_len": 2048,
         "no_bias": true, "tie_word_embeddings": true})"},
    {"opt", read_opt,
     R"({"vocab_size": 50272, "num_attention_heads": 12, "ffn_dim": 3072,
         "activation_function": "relu", "max_position_embeddings": 2048, "enable_bias": true,
         "do_layer_norm_before": true, "layer_norm_elementwise_affine": true,
         "tie_word_embeddings": true})"},
}};

}  // namespace

std::span<const ConfigFamily> gpt_families() { return kGptFamilies; }

}  // namespace shardwright
