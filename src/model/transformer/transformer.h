#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/graph/graph.h"

namespace shardwright {

// Scores every earlier key cheaply, so that attention reads only the best of them.
struct IndexerConfig {
  std::int64_t head_count = 0;
  std::int64_t head_width = 0;
  std::int64_t keys_per_query = 0;
};

// DeepSeek's attention, whose queries, keys and values are expanded from narrow latent vectors.
struct LatentAttentionConfig {
  std::optional<std::int64_t> query_rank;  // Without it, queries are projected in one step.
  std::int64_t key_value_rank = 0;
  std::int64_t rotary_width = 0;  // The part of a head that is rotated. All keys share it.
  std::int64_t value_width = 0;
  std::optional<IndexerConfig> indexer = {};
};

// How queries and keys are normalised, if they are.
enum class HeadNorm : std::uint8_t {
  shared_weights,  // Head by head, and all heads have the same weights.
  own_weights,
  no_weights,
  across_heads,
};

struct AttentionConfig {
  std::int64_t head_count = 0;
  std::int64_t key_value_head_count = 0;
  std::int64_t head_width = 0;  // The width of one head's queries and keys.
  bool has_input_bias = false;
  bool has_output_bias = false;
  bool normalises_heads = false;  // Whether queries and keys pass a norm.
  HeadNorm head_norm = HeadNorm::shared_weights;
  bool normalises_values = false;
  bool uses_keys_as_values = false;
  bool gates_output = false;  // Whether the queries' projection also yields a gate for the result.
  // Whether each head has a learned score that takes part in its softmax, but has no value.
  bool has_sinks = false;
  std::optional<std::int64_t> rotary_width;  // The part of a head that is rotated, if not all.
  std::optional<LatentAttentionConfig> latent;
};

enum class RecurrenceKind : std::uint8_t { mamba, mamba2, gated_delta };

// A state-space layer or linear attention. Each head has a state of key_width x value_width, and
// the heads of a group share their queries and keys, which Mamba calls C and B.
struct RecurrenceConfig {
  RecurrenceKind kind = RecurrenceKind::mamba2;
  std::int64_t head_count = 0;
  std::int64_t group_count = 1;
  std::int64_t key_width = 0;
  std::int64_t value_width = 1;
  std::int64_t convolution_length = 0;
  std::int64_t step_rank = 0;  // The rank of the first Mamba's projection of its time steps.
  bool has_bias = false;
  bool has_convolution_bias = false;
  bool fuses_projections = true;  // Whether the delta rule has two input projections, or four.
};

struct ExpertsConfig {
  std::int64_t count = 0;
  std::int64_t count_per_token = 0;
  std::int64_t width = 0;
  std::string scoring = "Softmax";  // The type of the router's operator.
  bool normalises_scores = true;    // Whether the chosen experts' scores are scaled to sum to 1.
  std::int64_t shared_width = 0;    // The width of the expert that every token passes; 0 for none.
  bool gates_shared = false;
  std::string shared_name = "shared_experts";
  std::string router_name = "gate";
  std::optional<std::int64_t> latent_width;  // What tokens are narrowed to for the routed experts.
  bool has_separate_gate = false;            // Whether an expert has three matrices instead of two.
  bool is_beside_mlp = false;  // Whether the layer keeps its dense MLP, and each has its own norms.
  bool has_bias = false;       // On the router and on the routed experts.
  bool is_transposed = false;  // Whether an expert's matrices are [in, out] instead of [out, in].
  // Whether the gate's units alternate with the others, instead of being the first half.
  bool interleaves_gate = false;
};

struct ActivationConfig {
  std::string type = "Swish";  // The type of its operator.
  bool is_squared = false;
};

enum class NormKind : std::uint8_t { rms, layer, layer_without_bias, layer_without_weights };

// Llama's style is the general one, which the rest of the configuration shapes. The other two have
// one projection and no rotation, and differ in how they name and store their weights.
enum class BlockStyle : std::uint8_t { llama, gpt2, mpt };

// How a layer's two branches, the mixer of tokens and the MLP, join the residual stream.
enum class Residuals : std::uint8_t {
  serial,
  parallel,    // Both read the layer's input. An MLP without a norm shares the mixer's.
  normalised,  // Serial, and the norm after a branch is applied to the sum.
  from_norm,   // Serial, and a branch is added to its own input, after the norm.
};

// The names of a family's modules. Where a name is empty, the family has no such module.
struct DecoderNames {
  std::string body = "model";
  // These lie in the body.
  std::string embedding = "embed_tokens";
  std::string embedding_norm = {};
  std::string layers = "layers";
  std::string last_norm = "norm";
  // These lie in a layer.
  std::string norm_before_mixer = "input_layernorm";
  std::string norm_after_mixer = {};
  std::string norm_before_mlp = "post_attention_layernorm";
  std::string norm_after_mlp = {};
  std::string attention = "self_attn";
  std::string recurrence = "mixer";
  std::string mlp = "mlp";  // Without it, the MLP's projections lie in the layer itself.
  // These lie in attention or in the MLP. A fused projection takes the place of its parts.
  std::string fused_qkv = {};
  std::string attention_output = "o_proj";
  std::string fused_gate_up = {};
  std::string mlp_up = "up_proj";
  std::string mlp_down = "down_proj";
};

enum class Mixer : std::uint8_t { attention, recurrence, none };

struct LayerConfig {
  std::optional<std::int64_t> window;  // How many of the latest keys a query sees, if not all.
  std::optional<std::int64_t> chunk;   // The length of the pieces that attend only to themselves.
  Mixer mixer = Mixer::attention;
  bool rotates = true;
  bool has_mlp = true;
  bool has_experts = false;
  bool has_double_mlp = false;  // Whether its MLP has twice the usual width.
  // Whether it has no keys and values, and reads those of the last layer of its kind that has.
  bool reuses_keys = false;
  bool reuses_chosen_keys = false;  // Likewise for the keys that an indexer chooses.

  auto operator<=>(const LayerConfig&) const = default;
};

// A second embedding of the tokens, of which each layer gets a part of its own.
struct PerLayerInputsConfig {
  std::int64_t vocabulary_size = 0;
  std::int64_t width = 0;  // Of one layer's part.
};

// A decoder-only language model.
struct TransformerConfig {
  std::string family;  // The model_type of its config.json.
  std::string json;    // All of that file, for the settings that do not change the graph.
  BlockStyle style = BlockStyle::llama;
  NormKind norm = NormKind::rms;
  Residuals residuals = Residuals::serial;
  DecoderNames names;
  std::vector<LayerConfig> layers;
  std::int64_t width = 0;
  std::int64_t vocabulary_size = 0;
  std::optional<std::int64_t> embedding_width;  // If embeddings are projected to and from `width`.
  std::optional<PerLayerInputsConfig> per_layer_inputs;
  AttentionConfig attention;
  std::optional<AttentionConfig> global_attention;  // For layers without a window, if they differ.
  RecurrenceConfig recurrence;
  std::int64_t mlp_width = 0;
  bool has_mlp_bias = false;
  bool has_mlp_gate = true;
  ActivationConfig activation;
  ExpertsConfig experts;
  bool ties_embeddings = false;
  bool scales_embeddings = false;
  bool scales_branches = false;
  bool scales_logits = false;
  bool caps_logits = false;
  std::optional<std::int64_t> learned_positions;  // The rows of the table of positions, if any.
  bool extends_positions = false;                 // Whether that table grows to a longer sequence.
  ElementType type = kBfloat16;
};

// How a layer that is like an earlier one is added. The graph is the same either way.
enum class LikeLayers : std::uint8_t { repeated, built_again };

// Builds the model's forward graph. Its weights have the names and shapes that they have in Hugging
// Face's transformers. Throws an InputError.
Graph build_transformer(const TransformerConfig& config, std::int64_t batch, std::int64_t sequence,
                        LikeLayers like_layers = LikeLayers::repeated);

}  // namespace shardwright
