#pragma once

#include <functional>

#include "io/huggingface/config_fields.h"
#include "model/transformer/transformer.h"

// The groups of keys that several families of config.json share.
namespace shardwright {

inline constexpr std::int64_t kMostLayers = 1'000'000;

std::vector<LayerConfig> read_layers(const ConfigFields& fields, std::string_view count_key);
ActivationConfig read_activation(const JsonField& field);
// One key's value divided by another's. Throws an InputError unless the division is exact.
std::int64_t read_quotient(const ConfigFields& fields, std::string_view key,
                           std::string_view divisor_key);
// One key's value times another's. Throws an InputError if that is too large for a size.
std::int64_t read_product(const ConfigFields& fields, std::string_view key,
                          std::string_view factor_key);

// The layers, the width and the vocabulary.
TransformerConfig read_outline(const ConfigFields& fields,
                               std::string_view layers_key = "num_hidden_layers",
                               std::string_view width_key = "hidden_size");
// The outline and the MLP, under the keys that most families have.
TransformerConfig read_decoder(const ConfigFields& fields,
                               std::string_view activation_key = "hidden_act");

AttentionConfig read_grouped_attention(const ConfigFields& fields, bool has_bias);
AttentionConfig read_attention_with_head_norms(const ConfigFields& fields,
                                               HeadNorm norm = HeadNorm::shared_weights);
// Heads that divide the width among them, and each have their own keys.
AttentionConfig read_plain_attention(const ConfigFields& fields, std::string_view width_key,
                                     std::string_view heads_key, bool has_bias);
// Sets the number of key heads, if `key` is present.
void read_key_heads(const ConfigFields& fields, std::string_view key, AttentionConfig& attention);
// The part of a head that is rotated. `key` is the share's name outside "rope_parameters".
std::int64_t read_rotary_width(const ConfigFields& fields, std::int64_t head_width,
                               std::string_view key = "partial_rotary_factor");

ExpertsConfig read_experts(const ConfigFields& fields, std::string_view count_key,
                           std::string_view width_key,
                           std::string_view chosen_key = "num_experts_per_tok");

using LayerPattern = std::function<bool(std::int64_t layer)>;

inline bool every_layer(std::int64_t /*layer*/) { return true; }
inline bool no_layer(std::int64_t /*layer*/) { return false; }
// All layers but the last of each `period`.
LayerPattern all_but_every(std::int64_t period);
void set_layers(std::vector<LayerConfig>& layers, bool LayerConfig::*flag,
                const LayerPattern& pattern);
// The list `key`, which must have an entry for each layer. It is empty if the key is absent.
std::vector<JsonField> read_layer_list(const ConfigFields& fields, std::string_view key,
                                       std::size_t layer_count);
// The layers for which the list `key` says `chosen` and not `other`, or without it `by_default`.
LayerPattern read_layer_pattern(const ConfigFields& fields, std::string_view key,
                                std::size_t layer_count, std::string_view chosen,
                                std::string_view other, LayerPattern by_default);
// The layers whose numbers are in a list.
LayerPattern read_layer_numbers(const JsonField& list, std::size_t layer_count);

// Gives "sliding_window" to the layers that "layer_types" names, or without that key to the layers
// for which `slides` is true.
void read_windows(const ConfigFields& fields, std::vector<LayerConfig>& layers,
                  const LayerPattern& slides);

// Throws an InputError if the flag `key` is set. It is for features that the builder lacks.
void refuse_flag(const ConfigFields& fields, std::string_view key);

}  // namespace shardwright
