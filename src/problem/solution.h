#pragma once

#include <string>
#include <tuple>
#include <vector>

#include "problem/problem.h"
#include "shardwright/status.h"

namespace shardwright {

struct Solution {
  Status status = Status::unknown;
  std::vector<Strategy> strategies;  // One per node, if there is a plan.
  Cost cost = 0;                     // Meaningful only if there is a plan.
  Cost lower_bound = 0;              // No plan that fits costs less.
  std::string reason;                // Why there is no plan.

  static auto fields(auto& self) {
    return std::tie(self.status, self.strategies, self.cost, self.lower_bound, self.reason);
  }
};

// Whether the solution has a plan whose gap, (cost - lower bound) / cost, is at most `gap`.
inline bool is_within(const Solution& solution, double gap) {
  return has_plan(solution.status) && static_cast<double>(solution.cost - solution.lower_bound) <=
                                          gap * static_cast<double>(solution.cost);
}

}  // namespace shardwright
