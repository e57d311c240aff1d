#pragma once

#include "search/primal/primal_heuristic.h"

namespace shardwright {

// What all workers are told at the start of a round.
struct RoundInput {
  const Incumbent& best;
  std::span<const Assignment> choices;  // Where the workers stand.
  bool may_split = true;
  bool is_alone = false;
  Random random;
};

// What one of them reports at its end.
struct RoundResult {
  std::uint32_t worker = 0;
  double lower_bound = 0;  // Of its branch.
  bool is_at_root = false;
  bool has_left_branch = false;
  std::vector<Branch> children;  // If so: all that is left of the branch.
  Assignment plan;               // Empty unless it has found a better one.
  Assignment choice;
  EliminationCounts eliminations;  // In this round.

  static auto fields(auto& self) {
    return std::tie(self.worker, self.lower_bound, self.is_at_root, self.has_left_branch,
                    self.children, self.plan, self.choice, self.eliminations);
  }
};

// One line of search. Its guide bounds a branch while its scout looks for plans, until the branch
// is ruled out or split. A worker without a branch of its own stays where it is, as a guest, and
// splits nothing. Collective over the ranks that share the regions.
class Worker {
 public:
  Worker(const SearchSpace& space, std::uint32_t number, bool owns_branch,
         Strategy widest_shortlist);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;

  // A new worker starts at the root, or is loaded.
  void start();
  void persist(const ArchiveGroup& group);

  // `is_child` says that the branch is part of the one that the worker has just left.
  void enter(Branch branch, bool is_child, const Random& round_random);
  // One round's work, or what there is time for.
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
