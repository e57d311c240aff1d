#pragma once

#include <vector>

#include "search/bound/relaxation.h"

namespace shardwright {

// A relaxation's messages and prices, from which a child branch can continue.
struct WarmStart {
  Messages messages;
  std::vector<double> prices;  // At each time point.

  void persist(const ArchiveGroup& group, Need need) {
    group.by_part("messages", messages, &DensePart::message_size, need);
    group.prices(prices, need);
  }
  static auto fields(auto& self) { return std::tie(self.messages, self.prices); }
};

// Collective. The size of one warm start, summed over all ranks, so that decisions based on it do
// not depend on the number of ranks.
inline std::size_t warm_start_bytes(const SearchSpace& space) {
  const auto message_size = [&](std::size_t index) { return space.parts[index].message_size(); };
  return space.sum_over_parts(message_size) * sizeof(float) +
         space.headroom.size() * sizeof(double);
}

// A node of the branch-and-bound tree: all assignments that use only the `allowed` strategies.
struct Branch {
  double lower_bound = 0;
  std::uint32_t depth = 0;  // The number of splits between the root and this branch.
  StrategySet allowed;
  WarmStart start;

  void persist(const ArchiveGroup& group, Need need_of_start) {
    group.number("lower_bound", lower_bound);
    group.number("depth", depth);
    allowed.persist(group);
    start.persist(group, need_of_start);
  }
  static auto fields(auto& self) {
    return std::tie(self.lower_bound, self.depth, self.allowed, self.start);
  }
};

}  // namespace shardwright
