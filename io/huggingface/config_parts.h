#pragma once

#include <functional>

#include "io/huggingface/config_fields.h"
#include "model/transformer/transformer.h"

// The groups of keys that several families of config.json share.
namespace shardwright {

std::vector<LayerConfig> read_layers(const ConfigFields& fields, std::string_view count_key);
// The type of its operator.
std::string read_activation(const JsonField& field);
// Throws an InputError if something remains.
std::int64_t read_quotient(const ConfigFields& fields, std::string_view key,
                           std::string_view divisor_key);

// What all but GPT-2 have, apart from attention.
TransformerConfig read_decoder(const ConfigFields& fields,
                               std::string_view activation_key = "hidden_act");
AttentionConfig read_grouped_attention(const ConfigFields& fields, bool has_bias);
ExpertsConfig read_experts(const ConfigFields& fields, std::string_view count_key,
                           std::string_view width_key);

// Gives "sliding_window" to the layers that "layer_types" names, or else to those that `slide`.
void read_windows(const ConfigFields& fields, std::vector<LayerConfig>& layers,
                  const std::function<bool(std::int64_t layer)>& slides);

// For a switch that asks for what is not built.
void refuse_flag(const ConfigFields& fields, std::string_view key);

}  // namespace shardwright
