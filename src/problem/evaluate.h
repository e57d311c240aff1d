#pragma once

#include <span>

#include "problem/problem.h"
#include "problem/profile.h"

namespace shardwright {

struct Evaluation {
  WideCost cost = 0;                // Of the allowed nodes and edges.
  std::size_t forbidden_count = 0;  // Nodes and edges whose choice is forbidden.
  Profile memory;

  bool is_valid(Bytes memory_limit) const {
    return forbidden_count == 0 && peak_of(memory) <= memory_limit;
  }
};

// The plain judge of a choice: one strategy, within range, for each node.
Evaluation evaluate(const Problem& problem, std::span<const Strategy> chosen);

}  // namespace shardwright
