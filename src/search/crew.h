#pragma once

#include <vector>

#include "search/branching.h"
#include "search/walker.h"

namespace shardwright {

// All walkers, and what they have found. If the regions are spread over the ranks, every rank takes
// part in every walker, one after the other. If each rank has the whole problem, the walkers are
// spread instead, over ranks and threads. The result is the same.
class Crew {
 public:
  // Collective.
  Crew(const SearchSpace& space, const Communicator& all_ranks, Strategy widest_shortlist);

  // Collective. Every walker starts from the same best plan; their results are merged in order.
  // A small problem is then branched on.
  void run_round(std::int64_t round, const Random& random);

  const std::optional<Choice>& plan() const { return incumbent_.plan(); }
  Cost lower_bound() const { return lower_bound_; }
  bool has_ruled_out_every_plan() const { return is_hopeless_; }
  bool has_walkers() const { return !walkers_.empty(); }

 private:
  void for_each_walker(const auto& work);
  void walk(const Random& round_random);
  void branch(std::size_t count);

  const SearchSpace& space_;
  Communicator walker_ranks_;  // Those over which the walkers are spread.
  Communicator all_ranks_;
  WideCost dearest_;
  bool is_small_;
  std::vector<std::optional<Walker>> walkers_;
  std::optional<Branching> branching_;
  Incumbent incumbent_;
  Cost lower_bound_ = 0;
  bool is_hopeless_ = false;
};

}  // namespace shardwright
