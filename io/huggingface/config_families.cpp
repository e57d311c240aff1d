#include "io/huggingface/config_families.h"

#include <fmt/format.h>

#include <array>

#include "io/huggingface/config_parts.h"

namespace shardwright {
namespace {

bool every_layer(std::int64_t /*layer*/) { return true; }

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
  for (LayerConfig& layer : config.layers) layer.has_experts = true;
  return config;
}

// Qwen's files name a window whether or not it is used.
TransformerConfig read_qwen(const ConfigFields& fields,
                            const std::function<bool(std::int64_t)>& slides) {
  TransformerConfig config = read_decoder(fields);
  if (fields.flag("use_sliding_window")) read_windows(fields, config.layers, slides);
  return config;
}

TransformerConfig read_dense_qwen(const ConfigFields& fields) {
  return read_qwen(fields, [&](auto layer) { return layer >= fields.count("max_window_layers"); });
}

AttentionConfig read_attention_with_head_norms(const ConfigFields& fields) {
  AttentionConfig config = read_grouped_attention(fields, fields.flag("attention_bias"));
  config.normalises_heads = true;
  return config;
}

void read_qwen_experts(const ConfigFields& fields, TransformerConfig& config) {
  const std::string_view count_key = fields.spelling("num_experts", "num_local_experts");
  if (fields.count(count_key) == 0) return;
  config.experts = read_experts(fields, count_key, "moe_intermediate_size");
  config.experts.normalises_scores = fields.flag("norm_topk_prob");
  const std::int64_t step = fields.size("decoder_sparse_step");
  for (std::int64_t i = step - 1; i < std::ssize(config.layers); i += step) {
    config.layers[i].has_experts = true;
  }
  if (!fields.find("mlp_only_layers")) return;
  for (const JsonField& layer : fields["mlp_only_layers"].elements()) {
    if (layer.integer() < 0 || layer.integer() >= std::ssize(config.layers)) {
      layer.reject(fmt::format("a layer from 0 to {}", config.layers.size() - 1));
    }
    config.layers[layer.integer()].has_experts = false;
  }
}

TransformerConfig read_qwen2(const ConfigFields& fields) {
  TransformerConfig config = read_dense_qwen(fields);
  config.attention = read_grouped_attention(fields, false);
  config.attention.has_input_bias = true;
  return config;
}

TransformerConfig read_qwen3(const ConfigFields& fields) {
  TransformerConfig config = read_dense_qwen(fields);
  config.attention = read_attention_with_head_norms(fields);
  config.attention.head_width = fields.size("head_dim");  // It never follows from the width.
  return config;
}

TransformerConfig read_qwen2_moe(const ConfigFields& fields) {
  TransformerConfig config = read_qwen(fields, [&](auto layer) {
    return layer % 2 == 0 && layer < fields.count("max_window_layers");
  });
  config.attention = read_grouped_attention(fields, false);
  config.attention.has_input_bias = fields.flag("qkv_bias");
  read_qwen_experts(fields, config);
  config.experts.shared_width = fields.count("shared_expert_intermediate_size");
  config.experts.gates_shared = true;
  return config;
}

TransformerConfig read_qwen3_moe(const ConfigFields& fields) {
  TransformerConfig config = read_qwen(fields, every_layer);
  config.attention = read_attention_with_head_norms(fields);
  read_qwen_experts(fields, config);
  return config;
}

TransformerConfig read_gemma(const ConfigFields& fields) {
  refuse_flag(fields, "use_bidirectional_attention");
  TransformerConfig config =
      read_decoder(fields, fields.spelling("hidden_act", "hidden_activation"));
  config.attention = read_grouped_attention(fields, fields.flag("attention_bias"));
  config.attention.head_width = fields.size("head_dim");  // It never follows from the width.
  config.scales_embeddings = true;
  return config;
}

// Gemma 2 and 3. In each run of `period` layers, all but the last have a sliding window.
TransformerConfig read_later_gemma(const ConfigFields& fields, std::int64_t period) {
  TransformerConfig config = read_gemma(fields);
  config.normalises_branch_outputs = true;
  if (const auto cap = fields.find("final_logit_softcapping")) {
    if (cap->number() <= 0) cap->reject("above 0, or null");
    config.caps_logits = true;
  }
  read_windows(fields, config.layers, [&](auto layer) { return (layer + 1) % period != 0; });
  return config;
}

TransformerConfig read_gemma2(const ConfigFields& fields) { return read_later_gemma(fields, 2); }

TransformerConfig read_gemma3(const ConfigFields& fields) {
  TransformerConfig config = read_later_gemma(fields, fields.size("sliding_window_pattern"));
  config.attention.normalises_heads = true;
  return config;
}

// GPT-2 and MPT have their own names for the three sizes, and take Llama's as aliases.
TransformerConfig read_like_gpt2(const ConfigFields& fields, std::string_view own_layers_key,
                                 std::string_view own_width_key, std::string_view own_heads_key,
                                 bool has_bias) {
  const std::string_view width_key = fields.spelling(own_width_key, "hidden_size");
  const std::string_view heads_key = fields.spelling(own_heads_key, "num_attention_heads");
  TransformerConfig config;
  config.layers = read_layers(fields, fields.spelling(own_layers_key, "num_hidden_layers"));
  config.width = fields.size(width_key);
  config.vocabulary_size = fields.size("vocab_size");
  config.ties_embeddings = fields.flag("tie_word_embeddings");
  config.attention.head_count = config.attention.key_value_head_count = fields.size(heads_key);
  config.attention.head_width = read_quotient(fields, width_key, heads_key);
  config.attention.has_input_bias = config.attention.has_output_bias = has_bias;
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

std::int64_t read_rotary_width(const ConfigFields& fields, std::int64_t head_width) {
  constexpr std::string_view kKey = "partial_rotary_factor";
  const std::optional<JsonField> nested = fields.find_in("rope_parameters", kKey);
  const JsonField factor = nested ? *nested : fields[kKey];
  const double width = factor.number() * static_cast<double>(head_width);
  if (width < 2 || factor.number() > 1) factor.reject("at most 1, and rotate a pair or more");
  return static_cast<std::int64_t>(width);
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
  for (LayerConfig& layer : config.layers) layer.has_experts = true;
  return config;
}

AttentionConfig read_latent_attention(const ConfigFields& fields) {
  AttentionConfig config;
  config.head_count = config.key_value_head_count = fields.size("num_attention_heads");
  config.head_width = fields.size("qk_nope_head_dim") + fields.size("qk_rope_head_dim");
  config.has_input_bias = config.has_output_bias = fields.flag("attention_bias");
  config.latent = {.query_rank = fields.find_size("q_lora_rank"),
                   .key_value_rank = fields.size("kv_lora_rank"),
                   .rotary_width = fields.size("qk_rope_head_dim"),
                   .value_width = fields.size("v_head_dim")};
  return config;
}

TransformerConfig read_deepseek(const ConfigFields& fields, std::string_view experts_alias) {
  // DeepSeek's own code obeys this key and transformers does not, so another value is ambiguous.
  if (fields.find_size("moe_layer_freq").value_or(1) != 1) fields["moe_layer_freq"].reject("1");
  TransformerConfig config = read_decoder(fields);
  config.attention = read_latent_attention(fields);
  config.experts = read_experts(fields, fields.spelling("n_routed_experts", experts_alias),
                                "moe_intermediate_size");
  config.experts.normalises_scores = fields.flag("norm_topk_prob");
  config.experts.shared_width = fields.count("n_shared_experts") * config.experts.width;
  for (auto i = fields.count("first_k_dense_replace"); i < std::ssize(config.layers); ++i) {
    config.layers[i].has_experts = true;
  }
  return config;
}

TransformerConfig read_deepseek_v2(const ConfigFields& fields) {
  TransformerConfig config = read_deepseek(fields, "num_experts");
  config.has_mlp_bias = fields.flag("mlp_bias");
  return config;
}

TransformerConfig read_deepseek_v3(const ConfigFields& fields) {
  TransformerConfig config = read_deepseek(fields, "num_local_experts");
  config.experts.scoring = "Sigmoid";
  return config;
}

// The width and the number of layers have no default: a file without them is a mistake.
constexpr std::array<ConfigFamily, 16> kFamilies{{
    {"deepseek_v2", read_deepseek_v2,
     R"({"vocab_size": 102400, "intermediate_size": 11008, "num_attention_heads": 32,
         "q_lora_rank": 1536, "kv_lora_rank": 512, "qk_nope_head_dim": 128, "qk_rope_head_dim": 64,
         "v_head_dim": 128, "n_routed_experts": 64, "n_shared_experts": 2,
         "moe_intermediate_size": 1407})"},
    {"deepseek_v3", read_deepseek_v3,
     R"({"vocab_size": 129280, "intermediate_size": 18432, "num_attention_heads": 128,
         "q_lora_rank": 1536, "kv_lora_rank": 512, "qk_nope_head_dim": 128, "qk_rope_head_dim": 64,
         "v_head_dim": 128, "n_routed_experts": 256, "n_shared_experts": 1,
         "num_experts_per_tok": 8, "moe_intermediate_size": 2048, "first_k_dense_replace": 3,
         "norm_topk_prob": true})"},
    {"gemma", read_gemma,
     R"({"vocab_size": 256000, "intermediate_size": 24576, "num_attention_heads": 16,
         "num_key_value_heads": 16, "head_dim": 256, "hidden_act": "gelu",
         "tie_word_embeddings": true})"},
    {"gemma2", read_gemma2,
     R"({"vocab_size": 256000, "intermediate_size": 9216, "num_attention_heads": 8,
         "num_key_value_heads": 4, "head_dim": 256, "hidden_activation": "gelu",
         "tie_word_embeddings": true, "sliding_window": 4096, "final_logit_softcapping": 30})"},
    {"gemma3_text", read_gemma3,
     R"({"vocab_size": 262208, "intermediate_size": 9216, "num_attention_heads": 8,
         "num_key_value_heads": 4, "head_dim": 256, "hidden_activation": "gelu",
         "tie_word_embeddings": true, "sliding_window": 4096, "sliding_window_pattern": 6})"},
    {"gpt2", read_gpt2,
     R"({"vocab_size": 50257, "n_positions": 1024, "n_head": 12, "activation_function": "gelu",
         "tie_word_embeddings": true})"},
    {"gpt_oss", read_gpt_oss,
     R"({"vocab_size": 201088, "intermediate_size": 2880, "num_attention_heads": 64,
         "num_key_value_heads": 8, "head_dim": 64, "attention_bias": true, "sliding_window": 128,
         "num_local_experts": 128, "num_experts_per_tok": 4})"},
    {"llama", read_llama,
     R"({"vocab_size": 32000, "intermediate_size": 11008, "num_attention_heads": 32})"},
    {"mistral", read_mistral,
     R"({"vocab_size": 32000, "intermediate_size": 14336, "num_attention_heads": 32,
         "num_key_value_heads": 8, "sliding_window": 4096})"},
    {"mixtral", read_mixtral,
     R"({"vocab_size": 32000, "intermediate_size": 14336, "num_attention_heads": 32,
         "num_key_value_heads": 8, "num_local_experts": 8, "num_experts_per_tok": 2})"},
    {"mpt", read_mpt,
     R"({"vocab_size": 50368, "n_heads": 16, "expansion_ratio": 4, "max_seq_len": 2048,
         "no_bias": true, "tie_word_embeddings": true})"},
    {"nemotron", read_nemotron,
     R"({"vocab_size": 256000, "intermediate_size": 24576, "num_attention_heads": 48,
         "hidden_act": "relu2", "partial_rotary_factor": 0.5})"},
    {"qwen2", read_qwen2,
     R"({"vocab_size": 151936, "intermediate_size": 22016, "num_attention_heads": 32,
         "num_key_value_heads": 32, "sliding_window": 4096, "max_window_layers": 28})"},
    {"qwen2_moe", read_qwen2_moe,
     R"({"vocab_size": 151936, "intermediate_size": 5632, "num_attention_heads": 16,
         "num_key_value_heads": 16, "qkv_bias": true, "sliding_window": 4096,
         "max_window_layers": 28, "num_experts": 60, "num_experts_per_tok": 4,
         "moe_intermediate_size": 1408, "shared_expert_intermediate_size": 5632,
         "decoder_sparse_step": 1})"},
    {"qwen3", read_qwen3,
     R"({"vocab_size": 151936, "intermediate_size": 22016, "num_attention_heads": 32,
         "num_key_value_heads": 32, "head_dim": 128, "sliding_window": 4096,
         "max_window_layers": 28})"},
    {"qwen3_moe", read_qwen3_moe,
     R"({"vocab_size": 151936, "intermediate_size": 6144, "num_attention_heads": 32,
         "num_key_value_heads": 4, "sliding_window": 4096, "num_experts": 128,
         "num_experts_per_tok": 8, "moe_intermediate_size": 768, "decoder_sparse_step": 1})"},
}};

}  // namespace

std::span<const ConfigFamily> config_families() { return kFamilies; }

}  // namespace shardwright
