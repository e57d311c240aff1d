#pragma once

#include <vector>

#include "problem/problem.h"

namespace shardwright {

struct Analysis;

// A block is a run of kernels that a pipeline never cuts. It is a layer where the graph names its
// layers. Elsewhere, blocks end at the narrow places between two products or lookups.
inline constexpr std::size_t kMostBlocks = 256;

// The first kernel of each block, and then the number of kernels. Plans are cut at these places, so
// they are part of the cost model's version.
std::vector<NodeId> find_block_starts(const Analysis& analysis);

}  // namespace shardwright
