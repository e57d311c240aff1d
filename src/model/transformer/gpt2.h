#pragma once

#include "model/transformer/builder.h"

namespace shardwright::decoder {

// GPT-2 and MPT: one projection for queries, keys and values, no rotation, and a plain MLP.
// Throws an InputError if the sequence is longer than a table of positions that cannot grow.
Graph build_like_gpt2(Builder& net);

}  // namespace shardwright::decoder
