#pragma once

#include "model/transformer/builder.h"

namespace shardwright::decoder {

// With a gate if the model's MLPs have one.
TensorId dense_mlp(Builder& net, const std::string& name, TensorId x, std::int64_t width);

// A router, the gated MLPs that it chooses among, and any shared one.
TensorId mixture_of_experts(Builder& net, const std::string& name, TensorId x);

}  // namespace shardwright::decoder
