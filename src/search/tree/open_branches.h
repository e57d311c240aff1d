#pragma once

#include <map>

#include "search/tree/branch.h"

namespace shardwright {

// The branches that wait for a worker. Warm starts are large, so only the branches of least bound
// keep theirs and are "warm". The "cold" ones restart from the root's. Every rank has all branches,
// with the data for its own parts.
class OpenBranches {
 public:
  // Collective.
  OpenBranches(const SearchSpace& space, std::size_t warm_budget_bytes);

  std::size_t size() const { return warm_.size() + cold_.size(); }
  // True if no more branches should be made, to keep RAM within its budget.
  bool is_full() const { return cold_.size() >= most_cold_; }
  // The least bound of any open branch, or infinity if there is none.
  double least_bound() const;

  // Sets the warm start that cold branches use. Call this before any branch is taken.
  void set_root_start(WarmStart start) { root_start_ = std::move(start); }
  const WarmStart& root_start() const { return root_start_; }
  void add(Branch branch);
  // Removes and returns the branch of least bound. There must be one.
  Branch take_best();
  // Drops the branches that hold no plan cheaper than `cutoff`.
  void cut_off(WideCost cutoff);

  void clear() { cut_off(0); }

  void persist(const ArchiveGroup& group);

 private:
  using ByBound = std::multimap<double, Branch>;  // Equal bounds stay in order of insertion.

  std::size_t most_warm_;
  std::size_t most_cold_;
  ByBound warm_;
  ByBound cold_;
  WarmStart root_start_;
};

}  // namespace shardwright
