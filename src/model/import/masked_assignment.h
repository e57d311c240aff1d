#pragma once

#include "model/import/named_graph.h"

namespace shardwright {

// PyTorch exports `x[mask] = number` as a ScatterND at the positions that a NonZero finds. How many
// those are depends on the data, so this puts the equivalent Where in its place, and drops the
// operators that served only the ScatterND.
void rewrite_masked_assignments(NamedGraph& graph);

}  // namespace shardwright
