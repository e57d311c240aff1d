#pragma once

#include "model/graph/graph.h"

namespace shardwright {

// The graph as version 1 of the cost model reads it, whose plans must keep their cost and memory:
//
//   - Operators that have had a rule only since then run whole.
//   - Only sums split what they reduce, and only contractions and attention have arithmetic.
//   - An element takes at least a byte, and the weights of a config.json are never quantised.
//   - Integers are never weights, and some constants are.
Graph as_in_version_1(const Graph& source);

}  // namespace shardwright
