// DeepSeek's families, and those that took their experts or their attention.
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "io/huggingface/config_families.h"
#include "io/huggingface/config_parts.h"

namespace shardwright {
namespace {

AttentionConfig read_latent_attention(const ConfigFields& fields,
                                      std::optional<IndexerConfig> indexer = std::nullopt) {
  AttentionConfig config;
  config.head_count = config.key_value_head_count = fields.size("num_attention_heads");
  config.head_width = fields.size("qk_nope_head_dim") + fields.size("qk_rope_head_dim");
  config.has_input_bias = config.has_output_bias = fields.flag("attention_bias");
  config.latent = {.query_rank = fields.find_size("q_lora_rank"),
                   .key_value_rank = fields.size("kv_lora_rank"),
                   .rotary_width = fields.size("qk_rope_head_dim"),
                   .value_width = fields.size("v_head_dim"),
                   .indexer = indexer};
  return config;
}

// Routed and shared experts in all but the first few layers.
TransformerConfig read_deepseek_mixture(const ConfigFields& fields,
                                        std::string_view experts_alias) {
  // DeepSeek's own code obeys this key and transformers does not, so another value is ambiguous.
  if (fields.find_size("moe_layer_freq").value_or(1) != 1) fields["moe_layer_freq"].reject("1");
  TransformerConfig config = read_decoder(fields);
  config.experts = read_experts(fields, fields.spelling("n_routed_experts", experts_alias),
                                "moe_intermediate_size");
  config.experts.normalises_scores = fields.flag("norm_topk_prob");
  config.experts.shared_width = fields.count("n_shared_experts") * config.experts.width;
  const std::int64_t dense_count = fields.count("first_k_dense_replace");
  set_layers(config.layers, &LayerConfig::has_experts,
             [&](auto layer) { return layer >= dense_count; });
  return config;
}

TransformerConfig read_deepseek_v2(const ConfigFields& fields) {
  TransformerConfig config = read_deepseek_mixture(fields, "num_experts");
  config.attention = read_latent_attention(fields);
  config.has_mlp_bias = fields.flag("mlp_bias");
  return config;
}

TransformerConfig read_deepseek_v3(const ConfigFields& fields) {
  TransformerConfig config = read_deepseek_mixture(fields, "num_local_experts");
  config.attention = read_latent_attention(fields);
  config.experts.scoring = "Sigmoid";
  return config;
}

TransformerConfig read_deepseek_v32(const ConfigFields& fields) {
  TransformerConfig config =
      read_deepseek_mixture(fields, fields.spelling("num_local_experts", "num_experts"));
  config.experts.scoring = "Sigmoid";
  set_layers(config.layers, &LayerConfig::has_experts,
             read_layer_pattern(fields, "mlp_layer_types", config.layers.size(), "sparse", "dense",
                                [&](auto layer) { return config.layers[layer].has_experts; }));
  config.attention =
      read_latent_attention(fields, IndexerConfig{.head_count = fields.size("index_n_heads"),
                                                  .head_width = fields.size("index_head_dim"),
                                                  .keys_per_query = fields.size("index_topk")});
  return config;
}

// The layers that reuse the keys that an earlier one chose. A list wins over a pattern such as
// "FSSF", and that over a period.
LayerPattern read_shared_indexers(const ConfigFields& fields, std::size_t layer_count) {
  const auto pattern = fields.find("index_topk_pattern");
  if (fields.find("indexer_types") || (pattern && !pattern->value().is_string())) {
    return read_layer_pattern(fields, fields.spelling("index_topk_pattern", "indexer_types"),
                              layer_count, "shared", "full", no_layer);
  }
  if (pattern) {
    const std::string letters = pattern->text();
    if (letters.size() != layer_count || letters.find_first_not_of("FS") != std::string::npos) {
      pattern->reject(fmt::format("an F or an S for each of the {} layers", layer_count));
    }
    return [letters](std::int64_t layer) { return letters[layer] == 'S'; };
  }
  const std::int64_t period = std::max<std::int64_t>(fields.count("index_topk_freq"), 1);
  const std::int64_t offset = fields.count("index_skip_topk_offset");
  return [=](std::int64_t layer) { return layer >= offset && (layer - offset + 1) % period != 0; };
}

TransformerConfig read_glm_moe_dsa(const ConfigFields& fields) {
  TransformerConfig config = read_deepseek_v32(fields);
  set_layers(config.layers, &LayerConfig::reuses_chosen_keys,
             read_shared_indexers(fields, config.layers.size()));
  if (config.layers.front().reuses_chosen_keys) {
    throw InputError(
        "layer 0 shares an indexer, but no layer comes before it; correct indexer_types, "
        "index_topk_pattern or index_skip_topk_offset");
  }
  return config;
}

TransformerConfig read_glm4_moe(const ConfigFields& fields) {
  TransformerConfig config = read_deepseek_mixture(fields, "num_local_experts");
  config.experts.scoring = "Sigmoid";
  config.attention = read_attention_with_head_norms(fields);
  config.attention.normalises_heads = fields.flag("use_qk_norm");
  config.attention.has_output_bias = false;
  config.attention.rotary_width = read_rotary_width(fields, config.attention.head_width);
  return config;
}

constexpr std::string_view kDeepSeekV3Defaults =
    R"({"vocab_size": 129280, "intermediate_size": 18432, "num_attention_heads": 128,
         "q_lora_rank": 1536, "kv_lora_rank": 512, "qk_nope_head_dim": 128, "qk_rope_head_dim": 64,
         "v_head_dim": 128, "n_routed_experts": 256, "n_shared_experts": 1,
         "num_experts_per_tok": 8, "moe_intermediate_size": 2048, "first_k_dense_replace": 3,
         "norm_topk_prob": true})";

constexpr std::array<ConfigFamily, 6> kDeepseekFamilies{{
    {"deepseek_v2", read_deepseek_v2,
     R"({"vocab_size": 102400, "intermediate_size": 11008, "num_attention_heads": 32,
         "q_lora_rank": 1536, "kv_lora_rank": 512, "qk_nope_head_dim": 128, "qk_rope_head_dim": 64,
         "v_head_dim": 128, "n_routed_experts": 64, "n_shared_experts": 2,
         "moe_intermediate_size": 1407})"},
    {"deepseek_v3", read_deepseek_v3, kDeepSeekV3Defaults},
    {"deepseek_v32", read_deepseek_v32,
     R"({"vocab_size": 129280, "intermediate_size": 18432, "num_attention_heads": 128,
         "q_lora_rank": 1536, "kv_lora_rank": 512, "qk_nope_head_dim": 128,
         "qk_rope_head_dim": 64, "v_head_dim": 128, "n_routed_experts": 256,
         "n_shared_experts": 1, "num_experts_per_tok": 8, "moe_intermediate_size": 2048,
         "first_k_dense_replace": 3, "norm_topk_prob": true, "index_topk": 2048,
         "index_head_dim": 128, "index_n_heads": 64})"},
    {"glm4_moe", read_glm4_moe,
     R"({"vocab_size": 151552, "intermediate_size": 10944, "num_attention_heads": 96,
         "num_key_value_heads": 8, "partial_rotary_factor": 0.5, "n_routed_experts": 128,
         "n_shared_experts": 1, "num_experts_per_tok": 8, "moe_intermediate_size": 1408,
         "first_k_dense_replace": 1, "norm_topk_prob": true})"},
    {"glm_moe_dsa", read_glm_moe_dsa,
     R"({"vocab_size": 154880, "intermediate_size": 12288, "num_attention_heads": 64,
         "q_lora_rank": 2048, "kv_lora_rank": 512, "qk_nope_head_dim": 192,
         "qk_rope_head_dim": 64, "v_head_dim": 256, "n_routed_experts": 256,
         "n_shared_experts": 1, "num_experts_per_tok": 8, "moe_intermediate_size": 2048,
         "first_k_dense_replace": 3, "norm_topk_prob": true, "index_topk": 2048,
         "index_head_dim": 128, "index_n_heads": 32, "index_skip_topk_offset": 2})"},
    {"kimi_k2", read_deepseek_v3, kDeepSeekV3Defaults},
}};

}  // namespace

std::span<const ConfigFamily> deepseek_families() { return kDeepseekFamilies; }

}  // namespace shardwright
