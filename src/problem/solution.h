#pragma once

#include <string>
#include <vector>

#include "problem/problem.h"
#include "shardwright/status.h"

namespace shardwright {

struct Solution {
  Status status = Status::unknown;
  std::vector<Strategy> strategies;  // One per node, if there is a plan.
  Cost cost = 0;                     // Likewise only with a plan.
  Cost lower_bound = 0;              // No plan that fits costs less.
  std::string reason;                // Why there is no plan.
};

}  // namespace shardwright
