#pragma once

#include <span>

#include "problem/elimination_counts.h"
#include "problem/problem.h"

namespace shardwright {

// What it is called to eliminate a node with these neighbours. `are_joined` says, if there are two,
// whether they share a table. Only the caller can tell that a leaf is one of the last two nodes.
EliminationShape shape_of(NodeId node, std::span<const NodeId> neighbours, bool are_joined);

// The shapes of nodes that all leave the problem at once.
EliminationCounts count_shapes(const Problem& problem, std::span<const NodeId> nodes);

}  // namespace shardwright
