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

  // Whether it has every strategy that the relaxation has not ruled out.
  bool is_complete() const { return is_complete_; }
  void mark_incomplete() { is_complete_ = false; }

 private:
  bool is_complete_ = true;
  std::vector<Strategy> strategies_;
  std::vector<std::size_t> starts_{0};
};

struct Neighbourhood {
  Strategy width = 2;  // ceil(1/epsilon): the most strategies that a node keeps.
  double noise = 0;    // A reduced cost is scaled by up to this much, at random.
  // The share of the nodes that may change, in runs of neighbouring numbers of about this length.
  double free_share = 1;
  double free_run_length = 1;
};

// Epsilon pruning, with a shortlist for each part on this rank. A node keeps its strategy in each
// of `favourites`, the first of which is the one to fall back on, and then those of least reduced
// cost: the relaxation's, corrected for these prices.
std::vector<Shortlist> prune(const Relaxation& relaxation, const MemoryPrices& prices,
                             std::span<const Assignment* const> favourites,
                             const Neighbourhood& neighbourhood, Random random);

}  // namespace shardwright
