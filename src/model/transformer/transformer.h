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
};

struct LayerConfig {
  std::optional<std::int64_t> window;  // How many of the latest keys a query sees, if not all.
  bool has_experts = false;
};

// A decoder-only language model.
struct TransformerConfig {
  std::vector<LayerConfig> layers;
  std::int64_t width = 0;
  std::int64_t vocabulary_size = 0;
  AttentionConfig attention;
  std::int64_t mlp_width = 0;
  bool has_mlp_bias = false;
  std::string activation = "Swish";  // The type of the activation's operator.
  ExpertsConfig experts;
  bool ties_embeddings = false;
  bool scales_embeddings = false;
  // Whether attention's and the MLP's outputs are normalised before they join the residual stream.
  bool normalises_branch_outputs = false;
  bool caps_logits = false;
  // The number of learned position embeddings. With them the model is built like GPT-2. Without, it
  // is built like Llama: RMS norms, rotary attention and gated MLPs.
  std::optional<std::int64_t> learned_positions;
  ElementType type = kBfloat16;
};

// Builds the model's forward graph. Its weights have the names and shapes that they have in Hugging
// Face's transformers. Throws an InputError.
Graph build_transformer(const TransformerConfig& config, std::int64_t batch, std::int64_t sequence);

}  // namespace shardwright
