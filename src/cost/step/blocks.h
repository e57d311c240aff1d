#pragma once

#include <vector>

#include "base/team.h"
#include "problem/problem.h"

namespace shardwright {

struct Analysis;

// A block is a run of kernels that a pipeline never cuts. It is a layer where the graph names its
// layers. Elsewhere, blocks end at the narrow places between two products or lookups.
inline constexpr std::size_t kMostBlocks = 256;

struct Blocks {
  // The first kernel of each block, and then the number of kernels. Plans are cut at these places,
  // so they are part of the cost model's version.
  std::vector<NodeId> starts;
  // The same for the segments: what the blocks would be without a limit on their number. So each
  // block is one segment or, in a very deep model, several.
  std::vector<NodeId> segment_starts;
};

// Collective.
Blocks find_blocks(const Analysis& analysis, const Team& team);

}  // namespace shardwright
