#pragma once

#include "search/primal/primal_heuristic.h"

namespace shardwright {

// What all workers are told at the start of a round.
struct RoundInput {
  const Incumbent& best;
  std::span<const Assignment> current_assignments;  // Each worker's current assignment.
  bool may_split = true;
  bool is_alone = false;
  bool is_smoothed = false;  // Whether branches get a SmoothedDual.
  Random random;
};

// What one worker reports at the end of a round.
struct RoundResult {
  std::uint32_t worker = 0;
  double lower_bound = 0;  // The bound of the worker's branch.
  bool is_at_root = false;
  bool has_left_branch = false;
  std::vector<Branch> children;  // If it has left its branch: the children that replace it.
  WarmStart start;  // For all children. It is large, so the other ranks get it only once.
  Assignment plan;  // Empty unless the worker has improved on the incumbent.
  Assignment current;
  EliminationCounts eliminations;  // In this round.

  static auto fields(auto& self) {
    return std::tie(self.worker, self.lower_bound, self.is_at_root, self.has_left_branch,
                    self.children, self.start, self.plan, self.current, self.eliminations);
  }
};

// Works on one branch at a time. Its Lagrangian dual bounds the branch while its primal heuristic
// looks for plans, until the branch is ruled out or split. A worker that owns no branch keeps
// looking for plans in its last one, and splits nothing. Collective over the ranks that share the
// regions.
class Worker {
 public:
  Worker(const SearchSpace& space, std::uint32_t number, bool owns_branch,
         Strategy widest_shortlist);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;

  // Starts at the root. A new worker needs either this, or loading by persist().
  void start();
  void persist(const ArchiveGroup& group);

  // `is_child` says that the branch is part of the one that the worker has just left.
  void enter(Branch branch, bool is_child, const RoundInput& input);
  // Does one round's work, or as much of it as the deadline allows.
  RoundResult advance(const RoundInput& input);

 private:
  void seek_first_plan(Incumbent& best, Random& random);
  void explore(const RoundInput& input, Incumbent& best, Random& random);
  void try_to_close(Incumbent& best, Random& random);
  void leave_if_done(bool may_split, Incumbent& best, Random& random, RoundResult& result);
  void offer_rounding(Incumbent& best) const;
  bool is_ruled_out(const Incumbent& best) const;

  const SearchSpace& space_;
  std::uint32_t number_;
  bool owns_branch_;
  LagrangianDual dual_;
  PrimalHeuristic heuristic_;
};

}  // namespace shardwright
