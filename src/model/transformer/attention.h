#pragma once

#include "model/transformer/builder.h"

namespace shardwright::decoder {

// The angles of each position, which all layers share.
struct RotaryTables {
  TensorId cosines = kNoTensor;
  TensorId sines = kNoTensor;
};

RotaryTables rotary_tables(Builder& net);

// Grouped-query or latent attention, with its projections.
TensorId self_attention(Builder& net, const std::string& name, TensorId x,
                        const RotaryTables& rotary, std::optional<std::int64_t> window);

}  // namespace shardwright::decoder
