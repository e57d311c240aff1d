#pragma once

#include "model/transformer/builder.h"

// Gemma 4's second embedding, which gates a small MLP at the end of each layer.
namespace shardwright::decoder {

// One input [batch, sequence, 1, width] for each layer, or none if the model has none.
std::vector<TensorId> per_layer_inputs(Builder& net, TensorId tokens, TensorId embedded);

TensorId add_per_layer_input(Builder& net, const std::string& layer, TensorId stream,
                             TensorId input);

}  // namespace shardwright::decoder
