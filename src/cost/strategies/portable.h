#pragma once

#include "cost/strategies/candidates.h"

namespace shardwright {

// Keeps the strategies that cut each dimension evenly into contiguous pieces, and that lay out a
// weight's optimizer state like the weight. Throws an InputError if none is left.
void keep_portable(const NodeKind& kind, const Mesh& mesh, std::vector<Candidate>& candidates);

}  // namespace shardwright
