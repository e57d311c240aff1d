#pragma once

#include "model/transformer/builder.h"

namespace shardwright::decoder {

// With a gate if the model's MLPs have one.
TensorId dense_mlp(Builder& net, const std::string& name, TensorId x, std::int64_t width);

// A router, the MLPs that it chooses among, and any shared one.
TensorId mixture_of_experts(Builder& net, const std::string& name, TensorId x);

// Gemma 4's experts, whose result joins that of the dense MLP. Their modules lie in the layer
// itself, and they read the residual stream through norms of their own.
TensorId add_experts_beside_mlp(Builder& net, const std::string& layer, TensorId stream,
                                TensorId mlp_result);

}  // namespace shardwright::decoder
