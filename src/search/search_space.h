#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

#include "partition/regions/regions.h"
#include "search/deadline.h"
#include "search/dense_part.h"

namespace shardwright {

// How many edges a node has in the whole problem, to nodes before it and after it in a sweep.
struct Degree {
  std::uint32_t earlier = 0;
  std::uint32_t later = 0;

  // TRW-S divides a node's belief among the chains through it. There is one chain for each edge to
  // an earlier node or for each edge to a later one, whichever are more.
  std::uint32_t chain_count() const { return std::max({earlier, later, 1U}); }
};

// The presolved problem as the search's components see it. They all share it, and none changes it.
struct SearchSpace {
  // Collective.
  SearchSpace(const Regions& all_regions, const Profile& memory_headroom, Deadline end = {});

  // The memory limit, as a scale for prices and overflows. It is never zero.
  double limit_bytes() const {
    return static_cast<double>(regions.separators().problem.memory_limit) + 1;
  }

  // Collective.
  bool is_out_of_time() const { return deadline.has_passed(regions.communicator()); }

  // Collective. The sum of `value_of(index)` over the parts of all ranks.
  auto sum_over_parts(const auto& value_of) const {
    const auto values = regions.gather(value_of);
    return std::accumulate(values.begin(), values.end(), value_of(regions.separator_index()));
  }

  const Regions& regions;
  // The bytes that the memory terms may use at each time point.
  const Profile& headroom;
  Deadline deadline;
  std::vector<DensePart> parts;
  std::vector<std::vector<Degree>> degrees;  // By part and node.
};

// A value for each strategy of each part on this rank.
using StrategyValues = std::vector<std::vector<double>>;

}  // namespace shardwright
