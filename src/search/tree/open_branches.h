#pragma once

#include <map>

#include "search/tree/branch.h"

namespace shardwright {

// The branches that wait for a worker. Warm starts are large, so only the most promising branches
// keep theirs; the others start from the root's. Every rank has all branches, for its own parts.
class OpenBranches {
 public:
  // Collective.
  OpenBranches(const SearchSpace& space, std::size_t warm_budget_bytes);

  std::size_t size() const { return warm_.size() + cold_.size(); }
  // Then no more should be added, to keep memory within bounds.
  bool is_full() const { return cold_.size() >= most_cold_; }
  // Infinity, if there is none.
  double least_bound() const;

  // That of the root's children. It must be known before any branch is taken.
  void set_root_start(WarmStart start) { root_start_ = std::move(start); }
  void add(Branch branch);
  // The one of least bound. There must be one.
  Branch take_best();
  // Drops those that hold no plan cheaper than `cutoff`.
  void cut_off(WideCost cutoff);

  void persist(const ArchiveGroup& group);

 private:
  using ByBound = std::multimap<double, Branch>;  // And then by age.

  std::size_t most_warm_;
  std::size_t most_cold_;
  ByBound warm_;
  ByBound cold_;
  WarmStart root_start_;
};

}  // namespace shardwright
