#pragma once

#include <span>

#include "problem/problem.h"
#include "problem/profile.h"

namespace shardwright {

struct Evaluation {
  WideCost cost = 0;                // The sum over the nodes and edges that are not forbidden.
  std::size_t forbidden_count = 0;  // Nodes and edges whose cost is kForbidden.
  Profile memory;

  bool is_valid(Bytes memory_limit) const {
    return forbidden_count == 0 && peak_of(memory) <= memory_limit;
  }
};

// The cost and memory of an assignment, summed straight from the problem's tables. `chosen` must
// hold one strategy, within range, for each node.
Evaluation evaluate(const Problem& problem, std::span<const Strategy> chosen);

}  // namespace shardwright
