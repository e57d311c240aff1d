// The Qwen families.
#include <array>

#include "io/huggingface/config_families.h"
#include "io/huggingface/config_parts.h"

namespace shardwright {
namespace {

// Qwen's files name a window whether or not it is used.
TransformerConfig read_qwen(const ConfigFields& fields, const LayerPattern& slides) {
  TransformerConfig config = read_decoder(fields);
  if (fields.flag("use_sliding_window")) read_windows(fields, config.layers, slides);
  return config;
}

TransformerConfig read_dense_qwen(const ConfigFields& fields) {
  return read_qwen(fields, [&](auto layer) { return layer >= fields.count("max_window_layers"); });
}

void read_qwen_experts(const ConfigFields& fields, TransformerConfig& config) {
  const std::string_view count_key = fields.spelling("num_experts", "num_local_experts");
  if (fields.count(count_key) == 0) return;
  config.experts = read_experts(fields, count_key, "moe_intermediate_size");
  config.experts.normalises_scores = fields.flag("norm_topk_prob");
  const LayerPattern is_skipped = all_but_every(fields.size("decoder_sparse_step"));
  const auto list = fields.find("mlp_only_layers");
  const LayerPattern is_dense = list ? read_layer_numbers(*list, config.layers.size()) : no_layer;
  set_layers(config.layers, &LayerConfig::has_experts,
             [&](auto layer) { return !is_skipped(layer) && !is_dense(layer); });
}

void read_gated_shared_expert(const ConfigFields& fields, ExpertsConfig& experts) {
  experts.shared_width = fields.count("shared_expert_intermediate_size");
  experts.shared_name = "shared_expert";
  experts.gates_shared = true;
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
  read_gated_shared_expert(fields, config.experts);
  return config;
}

TransformerConfig read_qwen3_moe(const ConfigFields& fields) {
  TransformerConfig config = read_qwen(fields, every_layer);
  config.attention = read_attention_with_head_norms(fields);
  read_qwen_experts(fields, config);
  return config;
}

RecurrenceConfig read_gated_delta_net(const ConfigFields& fields) {
  const std::int64_t groups = fields.size("linear_num_key_heads");
  return {.kind = RecurrenceKind::gated_delta,
          .head_count =
              groups * read_quotient(fields, "linear_num_value_heads", "linear_num_key_heads"),
          .group_count = groups,
          .key_width = fields.size("linear_key_head_dim"),
          .value_width = fields.size("linear_value_head_dim"),
          .convolution_length = fields.size("linear_conv_kernel_dim")};
}

// Most layers have linear attention, and the others have attention with a gate.
TransformerConfig read_hybrid_qwen(const ConfigFields& fields) {
  TransformerConfig config = read_decoder(fields);
  config.attention = read_attention_with_head_norms(fields);
  config.attention.gates_output = true;
  config.attention.rotary_width = read_rotary_width(fields, config.attention.head_width);
  config.recurrence = read_gated_delta_net(fields);
  config.names.recurrence = "linear_attn";
  const LayerPattern is_linear =
      read_layer_pattern(fields, "layer_types", config.layers.size(), "linear_attention",
                         "full_attention", all_but_every(fields.size("full_attention_interval")));
  for (std::int64_t i = 0; i < std::ssize(config.layers); ++i) {
    if (is_linear(i)) config.layers[i].mixer = Mixer::recurrence;
    config.layers[i].rotates = !is_linear(i);
  }
  return config;
}

TransformerConfig read_qwen3_next(const ConfigFields& fields) {
  TransformerConfig config = read_hybrid_qwen(fields);
  read_qwen_experts(fields, config);
  read_gated_shared_expert(fields, config.experts);
  return config;
}

TransformerConfig read_qwen3_5(const ConfigFields& fields) {
  TransformerConfig config = read_hybrid_qwen(fields);
  config.recurrence.fuses_projections = false;
  return config;
}

TransformerConfig read_qwen3_5_moe(const ConfigFields& fields) {
  TransformerConfig config = read_qwen3_5(fields);
  config.experts = read_experts(fields, "num_experts", "moe_intermediate_size");
  read_gated_shared_expert(fields, config.experts);
  set_layers(config.layers, &LayerConfig::has_experts, every_layer);
  return config;
}

constexpr std::array<ConfigFamily, 9> kQwenFamilies{{
    {"qwen2", read_qwen2,
     R"({"vocab_size": 151936, "intermediate_size": 22016, "num_attention_heads": 32,
         "num_key_value_heads": 32, "sliding_window": 4096, "max_window_layers": 28})"},
    {"qwen2_5_vl_text", read_qwen2,
     R"({"vocab_size": 152064, "intermediate_size": 29568, "num_attention_heads": 64,
         "num_key_value_heads": 8, "sliding_window": 4096, "max_window_layers": 80})"},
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
    {"qwen3_5_moe_text", read_qwen3_5_moe,
     R"({"vocab_size": 248320, "intermediate_size": 512, "num_attention_heads": 16,
         "num_key_value_heads": 2, "head_dim": 256, "partial_rotary_factor": 0.25,
         "full_attention_interval": 4, "linear_conv_kernel_dim": 4,
         "linear_key_head_dim": 128, "linear_value_head_dim": 128,
         "linear_num_key_heads": 16, "linear_num_value_heads": 32,
         "moe_intermediate_size": 512, "shared_expert_intermediate_size": 512,
         "num_experts": 256, "num_experts_per_tok": 8})"},
    {"qwen3_5_text", read_qwen3_5,
     R"({"vocab_size": 248320, "intermediate_size": 12288, "num_attention_heads": 16,
         "num_key_value_heads": 4, "head_dim": 256, "partial_rotary_factor": 0.25,
         "full_attention_interval": 4, "linear_conv_kernel_dim": 4,
         "linear_key_head_dim": 128, "linear_value_head_dim": 128,
         "linear_num_key_heads": 16, "linear_num_value_heads": 32})"},
    {"qwen3_moe", read_qwen3_moe,
     R"({"vocab_size": 151936, "intermediate_size": 6144, "num_attention_heads": 32,
         "num_key_value_heads": 4, "sliding_window": 4096, "num_experts": 128,
         "num_experts_per_tok": 8, "moe_intermediate_size": 768, "decoder_sparse_step": 1})"},
    {"qwen3_next", read_qwen3_next,
     R"({"vocab_size": 151936, "intermediate_size": 5632, "num_attention_heads": 16,
         "num_key_value_heads": 2, "head_dim": 256, "partial_rotary_factor": 0.25,
         "full_attention_interval": 4, "linear_conv_kernel_dim": 4,
         "linear_key_head_dim": 128, "linear_value_head_dim": 128,
         "linear_num_key_heads": 16, "linear_num_value_heads": 32,
         "moe_intermediate_size": 512, "shared_expert_intermediate_size": 512,
         "num_experts": 512, "num_experts_per_tok": 10, "decoder_sparse_step": 1,
         "norm_topk_prob": true})"},
    {"qwen3_vl_text", read_qwen3,
     R"({"vocab_size": 151936, "intermediate_size": 22016, "num_attention_heads": 32,
         "num_key_value_heads": 32, "head_dim": 128})"},
}};

}  // namespace

std::span<const ConfigFamily> qwen_families() { return kQwenFamilies; }

}  // namespace shardwright
