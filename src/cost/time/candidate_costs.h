#pragma once

#include "cost/strategies/candidates.h"

namespace shardwright {

// Works out a candidate's times, transfers and bytes from its layouts and `is_recomputed`. It may
// have been priced before, under other numbers of the stack.
void price_candidate(const NodeKind& kind, const Network& network, const Deployment& deployment,
                     Candidate& candidate);

}  // namespace shardwright
