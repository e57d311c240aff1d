#pragma once

#include "cost/step/step_graph.h"

namespace shardwright {

// Collective. The nodes and edges, without their live ranges. Throws an InputError if the batch
// cannot be cut into the deployment's micro-batches.
StepGraph build_step_graph(const Analysis& analysis, const Team& team);

}  // namespace shardwright
