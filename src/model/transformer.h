#pragma once

#include <cstdint>

#include "model/graph.h"

namespace shardwright {

// A decoder of the Llama family: RMS norms, rotary grouped-query attention and a gated MLP.
struct TransformerConfig {
  std::int64_t layer_count = 0;
  std::int64_t width = 0;
  std::int64_t head_count = 0;
  std::int64_t key_value_head_count = 0;
  std::int64_t head_width = 0;
  std::int64_t mlp_width = 0;
  std::int64_t vocabulary_size = 0;
  bool ties_embeddings = false;
  bool has_attention_bias = false;
  bool has_mlp_bias = false;
  ElementType type = kBfloat16;
};

// Its weights have the names and shapes of a Hugging Face checkpoint.
Graph build_transformer(const TransformerConfig& config, std::int64_t batch, std::int64_t sequence);

}  // namespace shardwright
