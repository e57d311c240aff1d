#pragma once

#include <span>

#include "problem/elimination_counts.h"
#include "problem/problem.h"

namespace shardwright {

// MindSpore's name for eliminating a node with these neighbours. If there are two, `are_joined`
// says whether they share a table. It never returns `two_nodes`: only the caller can tell that a
// leaf is one of the last two nodes.
EliminationShape shape_of(NodeId node, std::span<const NodeId> neighbours, bool are_joined);

// Counts, by MindSpore's names, the eliminations of `nodes`, which all leave the problem at once.
EliminationCounts count_shapes(const Problem& problem, std::span<const NodeId> nodes);

}  // namespace shardwright
