#pragma once

#include "model/transformer/builder.h"

namespace shardwright::decoder {

// The angles of each position, which layers share.
struct RotaryTables {
  TensorId cosines = kNoTensor;
  TensorId sines = kNoTensor;
};

// What the layers with one kind of attention share. A layer leaves its own for later ones to reuse.
struct SharedAttention {
  RotaryTables rotary;
  TensorId keys = kNoTensor;
  TensorId values = kNoTensor;
  TensorId chosen_keys = kNoTensor;
};

RotaryTables rotary_tables(Builder& net, const std::string& name, const AttentionConfig& config);

// Grouped-query or latent attention, with its projections.
TensorId self_attention(Builder& net, const std::string& name, TensorId x,
                        const AttentionConfig& config, const LayerConfig& layer,
                        SharedAttention& shared);

}  // namespace shardwright::decoder
