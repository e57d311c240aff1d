#include "io/huggingface/config_parts.h"

#include <fmt/format.h>

namespace shardwright {
namespace {

constexpr std::int64_t kMostLayers = 100'000;

bool is_sliding(const JsonField& layer_type) {
  if (layer_type.text() == "sliding_attention") return true;
  if (layer_type.text() != "full_attention") {
    layer_type.reject("full_attention or sliding_attention");
  }
  return false;
}

}  // namespace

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

TransformerConfig read_decoder(const ConfigFields& fields, std::string_view activation_key) {
  TransformerConfig config;
  config.layers = read_layers(fields, "num_hidden_layers");
  config.width = fields.size("hidden_size");
  config.mlp_width = fields.size("intermediate_size");
  config.vocabulary_size = fields.size("vocab_size");
  config.ties_embeddings = fields.flag("tie_word_embeddings");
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

ExpertsConfig read_experts(const ConfigFields& fields, std::string_view count_key,
                           std::string_view width_key) {
  ExpertsConfig config;
  config.count = fields.size(count_key);
  config.width = fields.size(width_key);
  config.count_per_token = fields.size("num_experts_per_tok");
  if (config.count_per_token > config.count) {
    fields["num_experts_per_tok"].reject(fmt::format("at most {} ({})", count_key, config.count));
  }
  return config;
}

void read_windows(const ConfigFields& fields, std::vector<LayerConfig>& layers,
                  const std::function<bool(std::int64_t layer)>& slides) {
  const std::optional<JsonField> list = fields.find("layer_types");
  const std::vector<JsonField> types = list ? list->elements() : std::vector<JsonField>();
  if (list && types.size() != layers.size()) {
    throw InputError(
        fmt::format("layer_types has {} entries, but num_hidden_layers is {}; make them agree",
                    types.size(), layers.size()));
  }
  for (std::int64_t i = 0; i < std::ssize(layers); ++i) {
    if (list ? is_sliding(types[i]) : slides(i)) {
      layers[i].window = fields.find_size("sliding_window");
    }
  }
}

void refuse_flag(const ConfigFields& fields, std::string_view key) {
  if (!fields.flag(key)) return;
  throw InputError(fmt::format(
      "{} is true, which is not supported; export the model to ONNX and give that", key));
}

}  // namespace shardwright
