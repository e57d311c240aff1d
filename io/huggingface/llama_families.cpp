// Llama, and the families that change little in its layers.
#include <array>

#include "io/huggingface/config_families.h"
#include "io/huggingface/config_parts.h"

namespace shardwright {
namespace {

TransformerConfig read_llama(const ConfigFields& fields) {
  TransformerConfig config = read_decoder(fields);
  config.attention = read_grouped_attention(fields, fields.flag("attention_bias"));
  config.has_mlp_bias = fields.flag("mlp_bias");
  return config;
}

TransformerConfig read_mistral(const ConfigFields& fields) {
  TransformerConfig config = read_decoder(fields);
  config.attention = read_grouped_attention(fields, false);
  read_windows(fields, config.layers, every_layer);
  return config;
}

TransformerConfig read_mixtral(const ConfigFields& fields) {
  TransformerConfig config = read_mistral(fields);
  config.experts = read_experts(fields, fields.spelling("num_local_experts", "num_experts"),
                                "intermediate_size");
  set_layers(config.layers, &LayerConfig::has_experts, every_layer);
  return config;
}

TransformerConfig read_nemotron(const ConfigFields& fields) {
  TransformerConfig config = read_llama(fields);
  config.norm = NormKind::layer;
  config.has_mlp_gate = false;
  config.attention.rotary_width = read_rotary_width(fields, config.attention.head_width);
  return config;
}

TransformerConfig read_gpt_oss(const ConfigFields& fields) {
  TransformerConfig config = read_decoder(fields);
  config.attention = read_grouped_attention(fields, fields.flag("attention_bias"));
  config.attention.has_sinks = true;
  read_windows(fields, config.layers, [](auto layer) { return layer % 2 == 0; });
  config.experts = read_experts(fields, fields.spelling("num_local_experts", "num_experts"),
                                "intermediate_size");
  config.experts.router_name = "router";
  config.experts.has_bias = config.experts.is_transposed = config.experts.interleaves_gate = true;
  set_layers(config.layers, &LayerConfig::has_experts, every_layer);
  return config;
}

TransformerConfig read_granite(const ConfigFields& fields) {
  const auto scales = [&](std::string_view key) {
    return fields.find(key) && fields[key].number() != 1;
  };
  TransformerConfig config = read_llama(fields);
  config.scales_embeddings = scales("embedding_multiplier");
  config.scales_branches = scales("residual_multiplier");
  config.scales_logits = scales("logits_scaling");
  return config;
}

TransformerConfig read_phi3(const ConfigFields& fields) {
  TransformerConfig config = read_mistral(fields);
  config.attention.rotary_width = read_rotary_width(fields, config.attention.head_width);
  config.names.fused_qkv = "qkv_proj";
  config.names.fused_gate_up = "gate_up_proj";
  return config;
}

TransformerConfig read_starcoder2(const ConfigFields& fields) {
  TransformerConfig config = read_mistral(fields);
  config.has_mlp_bias = fields.flag("use_bias");
  config.attention.has_input_bias = config.attention.has_output_bias = config.has_mlp_bias;
  config.norm = NormKind::layer;
  config.has_mlp_gate = false;
  config.names.mlp_up = "c_fc";
  config.names.mlp_down = "c_proj";
  return config;
}

// Despite its name, "no_rope_layers" has a 1 for each layer that rotates. It may be empty.
void read_rotating_layers(const ConfigFields& fields, std::vector<LayerConfig>& layers) {
  constexpr std::string_view kKey = "no_rope_layers";
  if (!fields.find(kKey) || fields[kKey].elements().empty()) {
    set_layers(layers, &LayerConfig::rotates, all_but_every(fields.size("no_rope_layer_interval")));
    return;
  }
  const std::vector<JsonField> list = read_layer_list(fields, kKey, layers.size());
  set_layers(layers, &LayerConfig::rotates, [&](auto layer) { return list[layer].integer() != 0; });
}

TransformerConfig read_smollm3(const ConfigFields& fields) {
  TransformerConfig config = read_llama(fields);
  read_rotating_layers(fields, config.layers);
  if (fields.flag("use_sliding_window")) {
    read_windows(fields, config.layers, [&](auto layer) { return !config.layers[layer].rotates; });
  }
  return config;
}

void read_llama4_experts(const ConfigFields& fields, TransformerConfig& config) {
  config.experts = read_experts(fields, "num_local_experts", "intermediate_size");
  config.experts.scoring = "Sigmoid";
  config.experts.normalises_scores = false;
  config.experts.is_transposed = true;
  config.experts.shared_width = config.experts.width;
  config.experts.shared_name = "shared_expert";
  config.experts.router_name = "router";
  const auto list = fields.find("moe_layers");
  set_layers(config.layers, &LayerConfig::has_experts,
             list ? read_layer_numbers(*list, config.layers.size())
                  : std::not_fn(all_but_every(fields.size("interleave_moe_layer_step"))));
}

TransformerConfig read_llama4(const ConfigFields& fields) {
  TransformerConfig config = read_decoder(fields);
  config.mlp_width = fields.size("intermediate_size_mlp");
  config.names.mlp = "feed_forward";
  config.attention = read_attention_with_head_norms(fields, HeadNorm::no_weights);
  config.attention.normalises_heads = fields.flag("use_qk_norm");
  read_llama4_experts(fields, config);
  read_rotating_layers(fields, config.layers);
  const LayerPattern is_chunked = read_layer_pattern(
      fields, "layer_types", config.layers.size(), "chunked_attention", "full_attention",
      [&](auto layer) { return config.layers[layer].rotates; });
  for (std::int64_t i = 0; i < std::ssize(config.layers); ++i) {
    if (is_chunked(i)) config.layers[i].chunk = fields.find_size("attention_chunk_size");
  }
  return config;
}

TransformerConfig read_olmo2(const ConfigFields& fields) {
  TransformerConfig config = read_decoder(fields);
  config.attention = read_attention_with_head_norms(fields, HeadNorm::across_heads);
  config.names.norm_before_mixer = config.names.norm_before_mlp = "";
  config.names.norm_after_mixer = "post_attention_layernorm";
  config.names.norm_after_mlp = "post_feedforward_layernorm";
  return config;
}

TransformerConfig read_olmo3(const ConfigFields& fields) {
  TransformerConfig config = read_olmo2(fields);
  read_windows(fields, config.layers, all_but_every(4));
  return config;
}

TransformerConfig read_olmoe(const ConfigFields& fields) {
  TransformerConfig config = read_decoder(fields);
  config.attention = read_attention_with_head_norms(fields, HeadNorm::across_heads);
  config.experts = read_experts(fields, fields.spelling("num_experts", "num_local_experts"),
                                "intermediate_size");
  config.experts.normalises_scores = fields.flag("norm_topk_prob");
  set_layers(config.layers, &LayerConfig::has_experts, every_layer);
  return config;
}

TransformerConfig read_minimax_m2(const ConfigFields& fields) {
  TransformerConfig config = read_mixtral(fields);
  for (LayerConfig& layer : config.layers) layer.window.reset();
  config.attention.normalises_heads = true;
  config.attention.head_norm = HeadNorm::across_heads;
  config.attention.rotary_width = fields.find("rotary_dim")
                                      ? fields.size("rotary_dim")
                                      : read_rotary_width(fields, config.attention.head_width);
  config.experts.scoring = "Sigmoid";
  return config;
}

TransformerConfig read_cohere(const ConfigFields& fields) {
  TransformerConfig config = read_decoder(fields);
  config.attention = read_attention_with_head_norms(fields, HeadNorm::own_weights);
  config.attention.normalises_heads = fields.flag("use_qk_norm");
  config.norm = NormKind::layer_without_bias;
  config.residuals = Residuals::parallel;
  config.names.norm_before_mlp = "";
  config.scales_logits = true;
  return config;
}

TransformerConfig read_cohere2(const ConfigFields& fields) {
  TransformerConfig config = read_cohere(fields);
  config.attention.normalises_heads = false;
  read_windows(fields, config.layers, all_but_every(fields.size("sliding_window_pattern")));
  for (LayerConfig& layer : config.layers) layer.rotates = layer.window.has_value();
  return config;
}

constexpr std::array<ConfigFamily, 16> kLlamaFamilies{{
    {"cohere", read_cohere,
     R"({"vocab_size": 256000, "intermediate_size": 22528, "num_attention_heads": 64,
         "tie_word_embeddings": true})"},
    {"cohere2", read_cohere2,
     R"({"vocab_size": 256000, "intermediate_size": 22528, "num_attention_heads": 64,
         "sliding_window": 4096, "sliding_window_pattern": 4, "tie_word_embeddings": true})"},
    {"gpt_oss", read_gpt_oss,
     R"({"vocab_size": 201088, "intermediate_size": 2880, "num_attention_heads": 64,
         "num_key_value_heads": 8, "head_dim": 64, "attention_bias": true, "sliding_window": 128,
         "num_local_experts": 128, "num_experts_per_tok": 4})"},
    {"granite", read_granite,
     R"({"vocab_size": 32000, "intermediate_size": 11008, "num_attention_heads": 32})"},
    {"llama", read_llama,
     R"({"vocab_size": 32000, "intermediate_size": 11008, "num_attention_heads": 32})"},
    {"llama4_text", read_llama4,
     R"({"vocab_size": 202048, "intermediate_size": 8192, "num_attention_heads": 40,
         "num_key_value_heads": 8, "head_dim": 128, "intermediate_size_mlp": 16384,
         "num_local_experts": 16, "num_experts_per_tok": 1, "interleave_moe_layer_step": 1,
         "use_qk_norm": true, "no_rope_layer_interval": 4, "attention_chunk_size": 8192})"},
    {"minimax_m2", read_minimax_m2,
     R"({"vocab_size": 200064, "intermediate_size": 1536, "num_attention_heads": 48,
         "num_key_value_heads": 8, "head_dim": 128, "num_local_experts": 256,
         "num_experts_per_tok": 8, "partial_rotary_factor": 1})"},
    {"mistral", read_mistral,
     R"({"vocab_size": 32000, "intermediate_size": 14336, "num_attention_heads": 32,
         "num_key_value_heads": 8, "sliding_window": 4096})"},
    {"mixtral", read_mixtral,
     R"({"vocab_size": 32000, "intermediate_size": 14336, "num_attention_heads": 32,
         "num_key_value_heads": 8, "num_local_experts": 8, "num_experts_per_tok": 2})"},
    {"nemotron", read_nemotron,
     R"({"vocab_size": 256000, "intermediate_size": 24576, "num_attention_heads": 48,
         "hidden_act": "relu2", "partial_rotary_factor": 0.5})"},
    {"olmo2", read_olmo2,
     R"({"vocab_size": 50304, "intermediate_size": 11008, "num_attention_heads": 32})"},
    {"olmo3", read_olmo3,
     R"({"vocab_size": 50304, "intermediate_size": 11008, "num_attention_heads": 32,
         "sliding_window": 4096})"},
    {"olmoe", read_olmoe,
     R"({"vocab_size": 50304, "intermediate_size": 2048, "num_attention_heads": 16,
         "num_experts": 64, "num_experts_per_tok": 8})"},
    {"phi3", read_phi3,
     R"({"vocab_size": 32064, "intermediate_size": 8192, "num_attention_heads": 32,
         "partial_rotary_factor": 1})"},
    {"smollm3", read_smollm3,
     R"({"vocab_size": 128256, "intermediate_size": 11008, "num_attention_heads": 16,
         "num_key_value_heads": 4, "no_rope_layer_interval": 4, "tie_word_embeddings": true})"},
    {"starcoder2", read_starcoder2,
     R"({"vocab_size": 49152, "intermediate_size": 12288, "num_attention_heads": 24,
         "num_key_value_heads": 2, "hidden_act": "gelu", "use_bias": true,
         "tie_word_embeddings": true})"},
}};

}  // namespace

std::span<const ConfigFamily> llama_families() { return kLlamaFamilies; }

}  // namespace shardwright
