#include "io/config_reader.h"

#include <fmt/format.h>

namespace shardwright {
namespace {

constexpr std::int64_t kMostLayers = 100'000;
constexpr std::int64_t kLargestSize = std::int64_t{1} << 30;

std::int64_t read_size(const JsonField& field, std::int64_t largest = kLargestSize) {
  if (field.positive_integer() > largest) field.reject(fmt::format("at most {}", largest));
  return field.integer();
}

void expect_multiple(const JsonField& field, std::string_view divisor_name, std::int64_t divisor) {
  if (field.integer() % divisor == 0) return;
  field.reject(fmt::format("a multiple of {} ({})", divisor_name, divisor));
}

}  // namespace

TransformerConfig read_transformer_config(const JsonField& document) {
  if (const std::string family = document["model_type"].text(); family != "llama") {
    throw InputError(fmt::format(
        "model_type '{}' is not supported, only 'llama' is; export the model to ONNX and give that",
        family));
  }
  const auto flag = [&](std::string_view key) {
    const auto field = document.find(key);
    return field && field->flag();
  };
  TransformerConfig config;
  config.layer_count = read_size(document["num_hidden_layers"], kMostLayers);
  config.width = read_size(document["hidden_size"]);
  config.mlp_width = read_size(document["intermediate_size"]);
  config.vocabulary_size = read_size(document["vocab_size"]);
  const JsonField heads = document["num_attention_heads"];
  config.head_count = read_size(heads);
  config.key_value_head_count = read_size(document.find("num_key_value_heads").value_or(heads));
  expect_multiple(heads, "num_key_value_heads", config.key_value_head_count);
  if (const auto head_width = document.find("head_dim")) {
    config.head_width = read_size(*head_width);
  } else {
    expect_multiple(document["hidden_size"], "num_attention_heads", config.head_count);
    config.head_width = config.width / config.head_count;
  }
  config.ties_embeddings = flag("tie_word_embeddings");
  config.has_attention_bias = flag("attention_bias");
  config.has_mlp_bias = flag("mlp_bias");
  for (const std::string_view key : {"torch_dtype", "dtype"}) {
    const auto field = document.find(key);
    if (!field) continue;
    config.type = element_type_named(field->text());
    if (!config.type.is_float) field->reject("a floating-point type");
  }
  return config;
}

}  // namespace shardwright
