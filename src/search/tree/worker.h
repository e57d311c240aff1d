#pragma once

#include "search/primal/primal_heuristic.h"

namespace shardwright {

// What all walkers are told at the start of a round.
struct Briefing {
  const Incumbent& best;
  std::span<const Assignment> choices;  // Where the walkers stand.
  bool may_split = true;
  bool is_alone = false;
  Random random;
};

// What one of them reports at its end.
struct Finding {
  std::uint32_t walker = 0;
  double lower_bound = 0;  // Of its branch.
  bool is_at_root = false;
  bool has_left_branch = false;
  std::vector<Branch> children;  // If so: all that is left of the branch.
  Assignment plan;               // Empty unless it has found a better one.
  Assignment choice;
  EliminationCounts eliminations;  // In this round.

  static auto fields(auto& self) {
    return std::tie(self.walker, self.lower_bound, self.is_at_root, self.has_left_branch,
                    self.children, self.plan, self.choice, self.eliminations);
  }
};

// One line of search. Its guide bounds a branch while its scout looks for plans, until the branch
// is ruled out or split. A walker without a branch of its own stays where it is, as a guest, and
// splits nothing. Collective over the ranks that share the regions.
class Walker {
 public:
  Walker(const SearchSpace& space, std::uint32_t number, bool is_guest, Strategy widest_shortlist);
  Walker(const Walker&) = delete;
  Walker& operator=(const Walker&) = delete;

  // A new walker starts at the root, or is loaded.
  void start();
  void persist(const Record& record);

  // `is_child` says that the branch is part of the one that the walker has just left.
  void enter(Branch branch, bool is_child, const Random& round_random);
  // One round's work, or what there is time for.
  Finding advance(const Briefing& briefing);

 private:
  void seek_first_plan(Incumbent& best, Random& random);
  void explore(const Briefing& briefing, Incumbent& best, Random& random);
  void try_to_close(Incumbent& best, Random& random);
  void leave_if_done(bool may_split, Incumbent& best, Random& random, Finding& finding);
  void offer_rounding(Incumbent& best) const;
  bool is_ruled_out(const Incumbent& best) const;

  const SearchSpace& space_;
  std::uint32_t number_;
  bool is_guest_;
  Guide guide_;
  Scout scout_;
};

}  // namespace shardwright
