#pragma once

#include <vector>

#include "problem/profile.h"

namespace shardwright {

// The choices in which each node has one of the strategies left to it.
struct Branch {
  Cost lower_bound = 0;
  std::vector<std::uint64_t> strategies;  // One bit for each strategy of each node, in order.
  std::vector<float> prices;              // Where to start from, at each step. Empty at the root.

  static auto fields(auto& self) {
    return std::tie(self.lower_bound, self.strategies, self.prices);
  }
};

// Every plan of a branch that is cheaper than the cutoff and than `plan` is in one of `children`.
struct Exploration {
  std::vector<Branch> children;
  std::vector<Strategy> plan;  // Empty unless one below the cutoff turned up.

  static auto fields(auto& self) { return std::tie(self.children, self.plan); }
};

Branch root_branch(const Problem& problem, Cost lower_bound);

// Bounds a branch, drops the strategies that cannot lead below the cutoff, and splits it in two.
Exploration explore(const Problem& problem, const Profile& headroom, const Branch& branch,
                    WideCost cutoff);

}  // namespace shardwright
