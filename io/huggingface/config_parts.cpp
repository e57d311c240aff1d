#include "io/huggingface/config_parts.h"

#include <fmt/format.h>

namespace shardwright {

std::vector<LayerConfig> read_layers(const ConfigFields& fields, std::string_view count_key) {
  const JsonField count = fields[count_key];
  if (count.positive_integer() > kMostLayers) count.reject(fmt::format("at most {}", kMostLayers));
  return std::vector<LayerConfig>(count.integer());
}

ActivationConfig read_activation(const JsonField& field) {
  const std::string name = field.text();
  if (name == "silu" || name == "swish") return {"Swish"};
  if (name == "relu") return {"Relu"};
  if (name == "relu2") return {.type = "Relu", .is_squared = true};
  if (name.starts_with("gelu") || name == "quick_gelu") return {"Gelu"};
  field.reject("silu, relu, relu2 or a kind of gelu");
}

std::int64_t read_quotient(const ConfigFields& fields, std::string_view key,
                           std::string_view divisor_key) {
  const std::int64_t divisor = fields.size(divisor_key);
  if (fields.size(key) % divisor != 0) {
    fields[key].reject(fmt::format("a multiple of {} ({})", divisor_key, divisor));
  }
  return fields.size(key) / divisor;
}

std::int64_t read_product(const ConfigFields& fields, std::string_view key,
                          std::string_view factor_key) {
  const std::int64_t most = ConfigFields::kLargestSize / fields.size(factor_key);
  if (fields.size(key) > most)
    fields[key].reject(fmt::format("at most {} with this {}", most, factor_key));
  return fields.size(key) * fields.size(factor_key);
}

TransformerConfig read_outline(const ConfigFields& fields, std::string_view layers_key,
                               std::string_view width_key) {
  TransformerConfig config;
  config.layers = read_layers(fields, layers_key);
  config.width = fields.size(width_key);
  config.vocabulary_size = fields.size("vocab_size");
  config.ties_embeddings = fields.flag("tie_word_embeddings");
  return config;
}

TransformerConfig read_decoder(const ConfigFields& fields, std::string_view activation_key) {
  TransformerConfig config = read_outline(fields);
  config.mlp_width = fields.size("intermediate_size");
  if (const auto name = fields.find(activation_key)) config.activation = read_activation(*name);
  return config;
}

AttentionConfig read_grouped_attention(const ConfigFields& fields, bool has_bias) {
  AttentionConfig config;
  config.head_count = config.key_value_head_count = fields.size("num_attention_heads");
  if (fields.find("num_key_value_heads")) {
    config.key_value_head_count /=
        read_quotient(fields, "num_attention_heads", "num_key_value_heads");
  }
  config.head_width = fields.find("head_dim")
                          ? fields.size("head_dim")
                          : read_quotient(fields, "hidden_size", "num_attention_heads");
  config.has_input_bias = config.has_output_bias = has_bias;
  return config;
}

AttentionConfig read_attention_with_head_norms(const ConfigFields& fields, HeadNorm norm) {
  AttentionConfig config = read_grouped_attention(fields, fields.flag("attention_bias"));
  config.normalises_heads = true;
  config.head_norm = norm;
  return config;
}

AttentionConfig read_plain_attention(const ConfigFields& fields, std::string_view width_key,
                                     std::string_view heads_key, bool has_bias) {
  AttentionConfig config;
  config.head_count = config.key_value_head_count = fields.size(heads_key);
  config.head_width = read_quotient(fields, width_key, heads_key);
  config.has_input_bias = config.has_output_bias = has_bias;
  return config;
}

void read_key_heads(const ConfigFields& fields, std::string_view key, AttentionConfig& attention) {
  attention.key_value_head_count = fields.find_size(key).value_or(attention.key_value_head_count);
  if (attention.head_count % attention.key_value_head_count != 0) {
    fields[key].reject(fmt::format("a divisor of the {} attention heads", attention.head_count));
  }
}

std::int64_t read_rotary_width(const ConfigFields& fields, std::int64_t head_width,
                               std::string_view key) {
  const auto nested = fields.find_in("rope_parameters", "partial_rotary_factor");
  const JsonField factor = nested ? *nested : fields[key];
  const double width = factor.number() * static_cast<double>(head_width);
  if (width < 2 || factor.number() > 1) factor.reject("at most 1, and rotate a pair or more");
  return static_cast<std::int64_t>(width);
}

ExpertsConfig read_experts(const ConfigFields& fields, std::string_view count_key,
                           std::string_view width_key, std::string_view chosen_key) {
  ExpertsConfig config;
  config.count = fields.size(count_key);
  config.width = fields.size(width_key);
  config.count_per_token = fields.size(chosen_key);
  if (config.count_per_token > config.count) {
    fields[chosen_key].reject(fmt::format("at most {} ({})", count_key, config.count));
  }
  return config;
}

LayerPattern all_but_every(std::int64_t period) {
  return [period](std::int64_t layer) { return (layer + 1) % period != 0; };
}

void set_layers(std::vector<LayerConfig>& layers, bool LayerConfig::*flag,
                const LayerPattern& pattern) {
  for (std::int64_t i = 0; i < std::ssize(layers); ++i) layers[i].*flag = pattern(i);
}

std::vector<JsonField> read_layer_list(const ConfigFields& fields, std::string_view key,
                                       std::size_t layer_count) {
  const std::optional<JsonField> list = fields.find(key);
  if (!list) return {};
  std::vector<JsonField> entries = list->elements();
  if (entries.size() == layer_count) return entries;
  throw InputError(fmt::format("{} has {} entries, but num_hidden_layers is {}; make them agree",
                               list->path(), entries.size(), layer_count));
}

LayerPattern read_layer_pattern(const ConfigFields& fields, std::string_view key,
                                std::size_t layer_count, std::string_view chosen,
                                std::string_view other, LayerPattern by_default) {
  std::vector<bool> is_chosen;
  for (const JsonField& entry : read_layer_list(fields, key, layer_count)) {
    if (entry.text() != chosen && entry.text() != other) {
      entry.reject(fmt::format("{} or {}", other, chosen));
    }
    is_chosen.push_back(entry.text() == chosen);
  }
  if (is_chosen.empty()) return by_default;
  return [is_chosen](std::int64_t layer) { return is_chosen[layer]; };
}

LayerPattern read_layer_numbers(const JsonField& list, std::size_t layer_count) {
  std::vector<bool> is_listed(layer_count);
  for (const JsonField& layer : list.elements()) {
    if (layer.integer() < 0 || layer.integer() >= std::ssize(is_listed)) {
      layer.reject(fmt::format("a layer from 0 to {}", layer_count - 1));
    }
    is_listed[layer.integer()] = true;
  }
  return [is_listed](std::int64_t layer) -> bool { return is_listed[layer]; };
}

void read_windows(const ConfigFields& fields, std::vector<LayerConfig>& layers,
                  const LayerPattern& slides) {
  const LayerPattern has_window = read_layer_pattern(fields, "layer_types", layers.size(),
                                                     "sliding_attention", "full_attention", slides);
  for (std::int64_t i = 0; i < std::ssize(layers); ++i) {
    if (has_window(i)) layers[i].window = fields.find_size("sliding_window");
  }
}

void refuse_flag(const ConfigFields& fields, std::string_view key) {
  if (!fields.flag(key)) return;
  throw InputError(fmt::format(
      "{} is true, which is not supported; export the model to ONNX and give that", key));
}

}  // namespace shardwright
