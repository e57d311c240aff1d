#pragma once

#include <span>
#include <vector>

#include "search/bound/relaxation.h"
#include "search/random.h"

namespace shardwright {

// The few strategies that each node of a part may take in one elimination, most promising first.
class Shortlist {
 public:
  void add(std::span<const Strategy> strategies) {
    strategies_.insert(strategies_.end(), strategies.begin(), strategies.end());
    starts_.push_back(strategies_.size());
  }
  std::span<const Strategy> operator[](NodeId node) const {
    return {strategies_.data() + starts_[node], strategies_.data() + starts_[node + 1]};
  }

  // Whether every node's list has all the strategies that the relaxation has not ruled out.
  bool is_complete() const { return is_complete_; }
  void mark_incomplete() { is_complete_ = false; }

 private:
  bool is_complete_ = true;
  std::vector<Strategy> strategies_;
  std::vector<std::size_t> starts_{0};
};

// The size of the neighbourhood that one elimination searches.
struct Neighbourhood {
  Strategy width = 2;  // The most strategies that a node keeps. At most ceil(1/epsilon).
  double noise = 0;    // Each reduced cost is divided by a random factor from 1 to 1 + noise.
  // The share of the nodes that may change. Free and fixed nodes come in runs of consecutive
  // numbers, whose mean length is `free_run_length`.
  double free_share = 1;
  double free_run_length = 1;
};

// Epsilon pruning: makes a shortlist for each part on this rank. A node first keeps its strategy in
// each of the `references`; if the node is fixed, it takes that of the first. Then it keeps the
// strategies of least reduced cost in the relaxation, corrected to `prices`.
std::vector<Shortlist> prune(const Relaxation& relaxation, const MemoryPrices& prices,
                             std::span<const Assignment* const> references,
                             const Neighbourhood& neighbourhood, Random random);

}  // namespace shardwright
