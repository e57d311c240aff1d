#pragma once

#include "model/graph/graph.h"

namespace shardwright {

// The graph as it would be written without its tensors that have no elements. They become
// constants, and the operators that only make them are dropped. A Concat or a Split loses its empty
// parts, and is an Identity if one part is left. So is a scatter of no updates.
// Throws an InputError if every output is empty.
Graph without_empty_tensors(Graph graph);

}  // namespace shardwright
