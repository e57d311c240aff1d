#pragma once

#include <functional>

#include "cost/time/slower_paths.h"
#include "cost/time/step_time.h"
#include "partition/mpi/communicator.h"
#include "plan/figures.h"
#include "problem/groups.h"

namespace shardwright {

// All that adds up over the nodes and edges of one part, in a whole step unless it says otherwise.
struct PartAccount {
  Totals totals;
  double model_flops = 0;
  double compute_seconds = 0;
  double communication_seconds = 0;  // Of the weights' traffic, only the exposed share.
  std::array<double, kCollectiveCount> bytes_sent{};
  double bytes_received = 0;  // For one micro-batch, like the next.
  double bytes_sent_back = 0;
  double bytes_reduced = 0;

  void add(const PartAccount& other);
};

// Prices a plan from the unrounded model, without the search's tables. Every resharding takes its
// fastest path, unless the plan would then pass the memory limit. If no paths keep it within the
// limit, they keep it within the least peak that it can have.
//
// The ranks share out runs of nodes, each with the edges that start at its nodes. Sums are taken by
// run, so that they round alike on any number of ranks.
class Accountant {
 public:
  // Collective. The arguments must outlive it.
  Accountant(const TimeModel& model, std::span<const Strategy> strategies,
             const Communicator& ranks);

  const TimeModel& model() const { return model_; }
  const SlowerPaths& slower_paths() const { return slower_; }
  const Profile& profile() const { return profile_; }
  Bytes peak_memory() const { return peak_of(profile_); }
  // The time point of the peak, of the whole step or of one stage.
  TimePoint fullest_point(std::optional<std::uint32_t> stage = {}) const;

  // These three are collective.
  std::vector<PartAccount> accounts() const;
  StepTime step_time(std::span<const PartAccount> accounts) const;
  // The points must rise.
  std::vector<MemoryByKind> memory_at(std::span<const TimePoint> points) const;

  // What each node holds at one time point, with the edges that start there. It is this rank's
  // share.
  std::vector<Bytes> bytes_by_node(TimePoint point) const;

 private:
  using EntryOfEdge = std::function<EdgeCosts::Entry(EdgeId)>;

  EdgeCosts::Entry entry_of(EdgeId id) const;
  void for_each_node(std::size_t run, const auto& visit) const;
  void for_each_live_range(const EntryOfEdge& entry_of_edge, const auto& visit) const;
  void for_each_live_range_in(std::size_t run, std::span<const EdgeCosts::Entry> entries,
                              const auto& visit) const;
  void for_each_live_range(const auto& visit) const;
  Profile profile_with(const EntryOfEdge& entry_of_edge) const;
  std::vector<PartAccount> accounts_of(std::size_t run) const;

  const TimeModel& model_;
  const StepGraph& step_;
  std::span<const Strategy> strategies_;
  Communicator ranks_;
  Communicator::Share runs_;
  Groups<EdgeId> edges_;
  SlowerPaths slower_;
  Profile profile_;
};

}  // namespace shardwright
