#pragma once

#include "model/transformer/builder.h"

namespace shardwright::decoder {

// A state-space layer or linear attention, with its projections and its short convolution.
TensorId recurrent_mixer(Builder& net, const std::string& name, TensorId x);

}  // namespace shardwright::decoder
