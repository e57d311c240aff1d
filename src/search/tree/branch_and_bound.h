#pragma once

#include <memory>
#include <vector>

#include "search/search_settings.h"
#include "search/tree/open_branches.h"
#include "search/tree/worker.h"

namespace shardwright {

// All walkers, the tree of branches that they work through, and what they have found. If the
// regions are spread over the ranks, every rank takes part in every walker, one after the other. If
// each rank has the whole problem, the walkers are spread instead, over ranks and threads. The
// result is the same.
class Crew {
 public:
  // Collective.
  Crew(const SearchSpace& space, const Communicator& all_ranks, const SearchSettings& settings);

  // Collective. Every walker starts from the same best plan; their results are merged in order.
  // Returns the eliminations that they made.
  EliminationCounts run_round(std::int64_t round, const Random& random);
  // Between rounds.
  void persist(const Record& record);

  const std::optional<Choice>& plan() const { return best_.plan(); }
  Cost lower_bound() const;
  bool has_ruled_out_every_plan() const;
  bool has_walkers() const { return walker_ranks_.rank() < std::ssize(seats_); }

 private:
  struct Seat {
    std::optional<double> bound;  // Of the branch that the walker answers for, if any.
    // Only on the walker's rank.
    std::unique_ptr<Walker> walker;
    std::optional<Branch> next;
    bool is_next_a_child = false;
  };

  bool is_mine(std::size_t walker) const;
  Walker& add_walker(std::uint32_t number);
  void persist_walker(std::uint32_t number, const Record& record);
  Finding advance(std::uint32_t number, const Briefing& briefing);
  std::vector<Finding> advance_all(const Random& random);
  void assign(std::size_t walker, Branch branch, bool is_child);
  void take_children(std::size_t walker, std::vector<Branch> children);
  void hand_out_branches(std::int64_t round);

  const SearchSpace& space_;
  bool is_lean_;  // Then memory goes to one relaxation, and none to a tree.
  Strategy widest_shortlist_;
  Communicator walker_ranks_;  // Those over which the walkers are spread.
  std::size_t most_walkers_;
  std::vector<Seat> seats_;
  std::vector<Assignment> choices_;
  OpenBranches open_;
  Incumbent best_;
  double proved_ = 0;  // No plan costs less than both this and the cutoff.
};

}  // namespace shardwright
