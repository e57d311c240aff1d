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
  std::int64_t head_width = 0;  // Of queries and keys.
  bool has_input_bias = false;
  bool has_output_bias = false;
  bool normalises_heads = false;  // Those of queries and keys.
  std::optional<LatentAttentionConfig> latent;
};

struct ExpertsConfig {
  std::int64_t count = 0;
  std::int64_t count_per_token = 0;
  std::int64_t width = 0;
  std::string scoring = "Softmax";  // The type of the router's operator.
  bool normalises_scores = true;    // So that the chosen ones sum to 1.
  std::int64_t shared_width = 0;    // Of an MLP that every token passes as well; 0 for none.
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
  std::string activation = "Swish";  // The type of its operator.
  ExpertsConfig experts;
  bool ties_embeddings = false;
  bool scales_embeddings = false;
  bool normalises_branch_outputs = false;  // Before each joins the residual stream.
  bool caps_logits = false;
  // With these it is built as GPT-2 is. Without, as Llama: RMS norms, rotary attention, gated MLPs.
  std::optional<std::int64_t> learned_positions;
  ElementType type = kBfloat16;
};

// Its weights have the names and shapes of the model in Hugging Face's transformers.
// Throws an InputError.
Graph build_transformer(const TransformerConfig& config, std::int64_t batch, std::int64_t sequence);

}  // namespace shardwright
