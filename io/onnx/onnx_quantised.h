#pragma once

#include "model/import/named_graph.h"

namespace shardwright {

// Makes frozen weights of the integer initializers that are multiplied, looked up or dequantised,
// and constants of their scales. A weight that is packed into bytes gets the type and the shape of
// its elements.
void settle_quantised_weights(NamedGraph& graph);

}  // namespace shardwright
