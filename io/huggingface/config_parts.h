#pragma once

#include <functional>

#include "io/huggingface/config_fields.h"
#include "model/transformer/transformer.h"

// The groups of keys that several families of config.json share.
namespace shardwright {

std::vector<LayerConfig> read_layers(const ConfigFields& fields, std::string_view count_key);
ActivationConfig read_activation(const JsonField& field);
// One key's value divided by another's. Throws an InputError unless the division is exact.
std::int64_t read_quotient(const ConfigFields& fields, std::string_view key,
                           std::string_view divisor_key);

// Reads the keys that all families but GPT-2 and MPT share, except those of attention.
TransformerConfig read_decoder(const ConfigFields& fields,
                               std::string_view activation_key = "hidden_act");
AttentionConfig read_grouped_attention(const ConfigFields& fields, bool has_bias);
ExpertsConfig read_experts(const ConfigFields& fields, std::string_view count_key,
                           std::string_view width_key);

// Gives "sliding_window" to the layers that "layer_types" names, or without that key to the layers
// for which `slides` is true.
void read_windows(const ConfigFields& fields, std::vector<LayerConfig>& layers,
                  const std::function<bool(std::int64_t layer)>& slides);

// Throws an InputError if the flag `key` is set. It is for features that the builder lacks.
void refuse_flag(const ConfigFields& fields, std::string_view key);

}  // namespace shardwright
