#pragma once

#include <vector>

#include "search/bound/relaxation.h"

namespace shardwright {

// The state of a relaxation, from which that of any part of its branch may go on.
struct WarmStart {
  Messages messages;
  std::vector<double> prices;  // At each step.

  void persist(const ArchiveGroup& group, Need need) {
    group.by_part("messages", messages, &DensePart::message_size, need);
    group.prices(prices, need);
  }
  static auto fields(auto& self) { return std::tie(self.messages, self.prices); }
};

// Collective. Over all ranks, so that what is decided by it does not depend on their number.
inline std::size_t warm_start_bytes(const SearchSpace& space) {
  const auto message_size = [&](std::size_t index) { return space.parts[index].message_size(); };
  return space.sum_over_parts(message_size) * sizeof(float) +
         space.headroom.size() * sizeof(double);
}

// The choices in which each node has one of the strategies left to it.
struct Branch {
  double lower_bound = 0;
  std::uint32_t depth = 0;  // The splits that led to it.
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
