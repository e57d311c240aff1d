// The Gemma families.
#include <algorithm>
#include <array>
#include <set>

#include "base/numbers.h"
#include "io/huggingface/config_families.h"
#include "io/huggingface/config_parts.h"

namespace shardwright {
namespace {

TransformerConfig read_gemma_decoder(const ConfigFields& fields) {
  TransformerConfig config =
      read_decoder(fields, fields.spelling("hidden_act", "hidden_activation"));
  config.attention = read_grouped_attention(fields, fields.flag("attention_bias"));
  config.attention.head_width = fields.size("head_dim");  // It never follows from the width.
  config.scales_embeddings = true;
  return config;
}

TransformerConfig read_gemma(const ConfigFields& fields) {
  refuse_flag(fields, "use_bidirectional_attention");
  return read_gemma_decoder(fields);
}

// What Gemma 2 added. In each run of `period` layers, all but the last have a sliding window.
void read_later_gemma(const ConfigFields& fields, std::int64_t period, TransformerConfig& config) {
  config.names.norm_after_mixer = "post_attention_layernorm";
  config.names.norm_before_mlp = "pre_feedforward_layernorm";
  config.names.norm_after_mlp = "post_feedforward_layernorm";
  if (const auto cap = fields.find("final_logit_softcapping")) {
    if (cap->number() <= 0) cap->reject("above 0, or null");
    config.caps_logits = true;
  }
  read_windows(fields, config.layers, all_but_every(period));
}

TransformerConfig read_gemma2(const ConfigFields& fields) {
  TransformerConfig config = read_gemma(fields);
  read_later_gemma(fields, 2, config);
  return config;
}

TransformerConfig read_gemma3(const ConfigFields& fields) {
  TransformerConfig config = read_gemma(fields);
  read_later_gemma(fields, fields.size("sliding_window_pattern"), config);
  config.attention.normalises_heads = true;
  return config;
}

// Transformers saves the global layers' heads in "per_layer_config", with an entry for each.
std::optional<JsonField> find_global_heads(const JsonField& entries,
                                           const TransformerConfig& config) {
  std::optional<JsonField> first;
  std::vector<std::int64_t> listed;
  for (const auto& [layer, entry] : entries.members()) {
    if (!first) first = entry;
    if (entry.value() != first->value()) entry.reject("the same as the other layers' entries");
    listed.push_back(parse_whole_number(layer).value_or(-1));
  }
  std::vector<std::int64_t> global;
  for (std::int64_t i = 0; i < std::ssize(config.layers); ++i) {
    if (!config.layers[i].window) global.push_back(i);
  }
  std::ranges::sort(listed);
  if (first && listed != global) entries.reject("given for exactly the layers of full attention");
  return first;
}

AttentionConfig read_global_attention(const ConfigFields& fields, const TransformerConfig& config) {
  AttentionConfig global = config.attention;
  global.uses_keys_as_values = fields.flag("attention_k_eq_v");
  const auto read_heads = [&](const ConfigFields& heads, const char* width, const char* count) {
    global.head_width = heads.find_size(width).value_or(global.head_width);
    read_key_heads(heads, count, global);
  };
  if (const auto entries = fields.find("per_layer_config")) {
    if (const auto entry = find_global_heads(*entries, config)) {
      read_heads({*entry, "{}", entry->path()}, "head_dim", "num_key_value_heads");
    }
  } else {
    read_heads(fields, "global_head_dim",
               global.uses_keys_as_values ? "num_global_key_value_heads" : "num_key_value_heads");
  }
  return global;
}

// The last layers read the keys and values of an earlier one, which has a window if they have.
void read_shared_keys(const ConfigFields& fields, std::vector<LayerConfig>& layers) {
  const std::int64_t first = std::ssize(layers) - fields.count("num_kv_shared_layers");
  std::set<bool> kinds_with_keys;
  for (std::int64_t i = 0; i < std::ssize(layers); ++i) {
    LayerConfig& layer = layers[i];
    layer.reuses_keys = i >= first;
    layer.has_double_mlp = layer.reuses_keys && fields.flag("use_double_wide_mlp");
    if (!layer.reuses_keys) kinds_with_keys.insert(layer.window.has_value());
    if (!kinds_with_keys.contains(layer.window.has_value())) {
      fields["num_kv_shared_layers"].reject("few enough to leave a layer of each type with keys");
    }
  }
}

TransformerConfig read_gemma4(const ConfigFields& fields) {
  const auto both_ways = fields.find("use_bidirectional_attention");
  if (both_ways && both_ways->text() != "vision") both_ways->reject("vision or null");
  TransformerConfig config = read_gemma_decoder(fields);
  fields.size("sliding_window");  // It is required, since it tells the two kinds of layer apart.
  read_later_gemma(fields, 6, config);
  config.layers.back().window.reset();
  config.attention.normalises_heads = config.attention.normalises_values = true;
  config.global_attention = read_global_attention(fields, config);
  read_shared_keys(fields, config.layers);
  if (const std::int64_t width = fields.count("hidden_size_per_layer_input"); width > 0) {
    config.per_layer_inputs = {fields.size("vocab_size_per_layer_input"), width};
  }
  if (!fields.flag("enable_moe_block")) return config;
  config.experts = read_experts(fields, "num_experts", "moe_intermediate_size", "top_k_experts");
  config.experts.is_beside_mlp = true;
  set_layers(config.layers, &LayerConfig::has_experts, every_layer);
  return config;
}

constexpr std::array<ConfigFamily, 4> kGemmaFamilies{{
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
    {"gemma4_text", read_gemma4,
     R"({"vocab_size": 262144, "intermediate_size": 9216, "num_attention_heads": 8,
         "num_key_value_heads": 4, "head_dim": 256, "global_head_dim": 512,
         "hidden_activation": "gelu", "sliding_window": 512,
         "hidden_size_per_layer_input": 256, "vocab_size_per_layer_input": 262144,
         "tie_word_embeddings": true})"},
}};

}  // namespace

std::span<const ConfigFamily> gemma_families() { return kGemmaFamilies; }

}  // namespace shardwright
