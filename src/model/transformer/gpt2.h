#pragma once

#include "model/transformer/builder.h"

namespace shardwright::decoder {

// Learned positions, layer norms, one projection for queries, keys and values, and a plain MLP.
// Throws an InputError if the sequence is longer than the table of positions.
Graph build_gpt2(Builder& net);

}  // namespace shardwright::decoder
