#pragma once

#include <vector>

#include "cost/kinds.h"
#include "cost/network.h"
#include "problem/problem.h"

namespace shardwright {

// One operand under one strategy.
struct Port {
  Layout value;
  Layout gradient;
  Bytes bytes = 0;  // Of the largest piece, of either.
};

// One strategy of a node, and what it costs there.
struct Candidate {
  std::vector<Port> ports;  // One for each operand.
  double compute_seconds = 0;

  // Of a parameter. Along the axes on which its gradient is a partial sum, the optimizer state is
  // sharded: the gradient is reduce-scattered to it, and the updated weight gathered from it.
  Bytes optimizer_bytes = 0;
  std::vector<Transfer> transfers = {};
};

// Every strategy of a kind of node. The first splits nothing.
std::vector<Candidate> list_candidates(const NodeKind& kind, const Network& network);

}  // namespace shardwright
