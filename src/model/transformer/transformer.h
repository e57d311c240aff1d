#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/graph/graph.h"

namespace shardwright {

// DeepSeek's attention, whose queries, keys and values are expanded from narrow latent vectors.
struct LatentAttentionConfig {
  std::optional<std::int64_t> query_rank;  // Without it, queries are projected in one step.
  std::int64_t key_value_rank = 0;
  std::int64_t rotary_width = 0;  // The part of a head that is rotated. All keys share it.
  std::int64_t value_width = 0;
};

struct AttentionConfig {
  std::int64_t head_count = 0;
  std::int64_t key_value_head_count = 0;
  std::int64_t head_width = 0;  // The width of one head's queries and keys.
  bool has_input_bias = false;
  bool has_output_bias = false;
  bool normalises_heads = false;  // Whether each head's queries and keys pass an RMS norm.
  // Whether each head has a learned score that takes part in its softmax, but has no value.
  bool has_sinks = false;
  std::optional<std::int64_t> rotary_width;  // The part of a head that is rotated, if not all.
  std::optional<LatentAttentionConfig> latent;
};

struct ExpertsConfig {
  std::int64_t count = 0;
  std::int64_t count_per_token = 0;
  std::int64_t width = 0;
  std::string scoring = "Softmax";  // The type of the router's operator.
  bool normalises_scores = true;    // Whether the chosen experts' scores are scaled to sum to 1.
  std::int64_t shared_width = 0;    // The width of the expert that every token passes; 0 for none.
  bool gates_shared = false;
  std::string router_name = "gate";
  bool has_bias = false;       // On the router and on the routed experts.
  bool is_transposed = false;  // Whether an expert's matrices are [in, out] instead of [out, in].
  // Whether the gate's units alternate with the others, instead of being the first half.
  bool interleaves_gate = false;
};

struct ActivationConfig {
  std::string type = "Swish";  // The type of its operator.
  bool is_squared = false;
};

enum class NormKind : std::uint8_t { rms, layer, layer_without_bias };

// Llama's blocks have rotary attention with three projections. The other two have one projection
// and no rotation, and differ in how they name and store their weights.
enum class BlockStyle : std::uint8_t { llama, gpt2, mpt };

struct LayerConfig {
  std::optional<std::int64_t> window;  // How many of the latest keys a query sees, if not all.
  bool has_experts = false;
};

// A decoder-only language model.
struct TransformerConfig {
  std::string family;  // The model_type of its config.json.
  std::string json;    // All of that file, for the settings that do not change the graph.
  BlockStyle style = BlockStyle::llama;
  NormKind norm = NormKind::rms;
  std::vector<LayerConfig> layers;
  std::int64_t width = 0;
  std::int64_t vocabulary_size = 0;
  AttentionConfig attention;
  std::int64_t mlp_width = 0;
  bool has_mlp_bias = false;
  bool has_mlp_gate = true;
  ActivationConfig activation;
  ExpertsConfig experts;
  bool ties_embeddings = false;
  bool scales_embeddings = false;
  // Whether attention's and the MLP's outputs are normalised before they join the residual stream.
  bool normalises_branch_outputs = false;
  bool caps_logits = false;
  std::optional<std::int64_t> learned_positions;  // The rows of the table of positions, if any.
  bool extends_positions = false;                 // Whether that table grows to a longer sequence.
  ElementType type = kBfloat16;
};

// Builds the model's forward graph. Its weights have the names and shapes that they have in Hugging
// Face's transformers. Throws an InputError.
Graph build_transformer(const TransformerConfig& config, std::int64_t batch, std::int64_t sequence);

}  // namespace shardwright
