#pragma once

#include "cost/strategies/candidates.h"

namespace shardwright {

// Leaves those whose tensors are cut evenly, into one contiguous piece for each dimension, with a
// weight's optimizer state laid out as the weight is. Throws an InputError if the options allow
// none.
void keep_portable(const NodeKind& kind, const Mesh& mesh, std::vector<Candidate>& candidates);

}  // namespace shardwright
