#pragma once

#include <memory>
#include <vector>

#include "search/search_settings.h"
#include "search/tree/open_branches.h"
#include "search/tree/worker.h"

namespace shardwright {

// The branch-and-bound tree, the workers that explore it, and the incumbent. If the regions are
// spread over the ranks, all ranks run each worker together, one worker after the other. If each
// rank has the whole problem, the workers are spread over ranks and threads instead. The result is
// the same either way.
class BranchAndBound {
 public:
  // Collective.
  BranchAndBound(const SearchSpace& space, const Communicator& all_ranks,
                 const SearchSettings& settings);

  // Collective. Every worker starts from the same best plan; their results are merged in order.
  // Returns the eliminations that they made.
  EliminationCounts run_round(std::int64_t round, const Random& random);
  // Saves or loads the state. Call it only between rounds.
  void persist(const ArchiveGroup& group);

  const std::optional<EvaluatedAssignment>& plan() const { return best_.plan(); }
  Cost lower_bound() const;
  bool has_ruled_out_every_plan() const;
  std::size_t worker_count() const { return slots_.size(); }
  // Whether any worker runs on this rank.
  bool has_workers() const { return worker_ranks_.rank() < std::ssize(slots_); }

 private:
  struct WorkerSlot {
    std::optional<double> bound;  // The lower bound of the worker's branch, if it owns one.
    // The rest is set only on the worker's rank. `next` is the branch that it enters in the next
    // round.
    std::unique_ptr<Worker> worker;
    std::optional<Branch> next;
    bool is_next_a_child = false;
  };

  bool is_mine(std::size_t worker) const;
  Worker& add_worker(std::uint32_t number);
  void persist_worker(std::uint32_t number, const ArchiveGroup& group);
  RoundResult advance(std::uint32_t number, const RoundInput& input);
  std::vector<RoundResult> advance_all(const Random& random);
  void assign(std::size_t worker, Branch branch, bool is_child);
  void take_children(std::size_t worker, std::vector<Branch> children, const WarmStart& start);
  double diving_share(std::size_t worker) const;
  bool needs_smoothing(std::int64_t round) const;
  void restart_smoothed();
  void add_slots(std::int64_t round);
  void hand_out_branches(std::int64_t round);

  const SearchSpace& space_;
  // True if the messages exceed `largest_branched_bytes` on a partitioned problem. To save RAM, the
  // search then runs one worker and never branches.
  bool is_root_only_;
  Strategy widest_shortlist_;
  Communicator worker_ranks_;  // The ranks over which the workers are spread.
  std::size_t most_workers_;
  std::int64_t plain_rounds_;
  std::int64_t rounds_per_doubling_;
  std::vector<WorkerSlot> slots_;
  std::vector<Assignment> current_assignments_;
  OpenBranches open_;
  Incumbent best_;
  bool is_smoothed_ = false;  // Whether the tree has started again, with smoothed duals.
  double proved_ = 0;         // No plan costs less than the smaller of this and the cutoff.
};

}  // namespace shardwright
