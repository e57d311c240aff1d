#pragma once

#include <functional>

#include "base/tally.h"
#include "cost/time/slower_paths.h"
#include "cost/time/step_time.h"
#include "partition/mpi/communicator.h"
#include "plan/figures.h"
#include "plan/time/shared_profile.h"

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

  void add(const PartAccount& other, double times = 1);
};

// Prices a plan from the unrounded model, without the search's tables. Every resharding takes its
// fastest path, unless the plan would then pass the memory limit. If no paths keep it within the
// limit, they keep it within the least peak that it can have.
//
// Each rank prices its own share of the step (kernel_runs.h).
class Accountant {
 public:
  // Collective. The arguments must outlive it.
  Accountant(const TimeModel& model, std::span<const Strategy> strategies,
             const Communicator& ranks);

  const TimeModel& model() const { return model_; }
  const SlowerPaths& slower_paths() const { return slower_; }
  const SharedProfile& profile() const { return profile_; }
  Bytes peak_memory() const { return peak().bytes; }
  // The fullest time point of the whole step, or of one stage.
  SharedProfile::Point peak(std::optional<std::uint32_t> stage = {}) const;

  StepTime step_time(std::span<const PartAccount> accounts) const;

  // These two are collective.
  const std::vector<PartAccount>& accounts() const;
  // The points must rise.
  std::vector<MemoryByKind> memory_at(std::span<const TimePoint> points) const;

  // What each node holds at one time point, with the edges that start there. It is this rank's
  // share.
  std::vector<Bytes> bytes_by_node(TimePoint point) const;

 private:
  using EntryOfEdge = std::function<EdgeCosts::Entry(EdgeId)>;

  // The edges of a run. Those with the same price in the same part are priced once.
  struct PricedEdges {
    std::vector<Tally::Class> classes;
    std::vector<EdgeCosts::Entry> entries;     // By class.
    std::vector<std::uint32_t> class_numbers;  // By edge.
  };
  struct AccountOfPart {
    std::uint32_t part = 0;
    PartAccount account;
  };

  EdgeCosts::Entry entry_of(EdgeId id) const;
  PricedEdges price_edges_of(std::size_t run, const EntryOfEdge& entry_of_edge) const;
  std::vector<PricedEdges> price_edges(const EntryOfEdge& entry_of_edge) const;
  void for_each_priced_edge(std::span<const PricedEdges> edges, const auto& visit) const;
  void for_each_live_range(std::span<const PricedEdges> edges, const auto& visit) const;
  SharedProfile profile_with(std::span<const PricedEdges> edges) const;
  std::vector<SharedProfile::Point> find_peaks() const;
  Overflows find_overflows(Bytes target) const;
  void take_slower_paths();
  PartAccount account_of_edge(EdgeId id, const EdgeCosts::Entry& entry) const;
  std::vector<AccountOfPart> accounts_of(std::size_t run) const;

  const TimeModel& model_;
  const StepGraph& step_;
  std::span<const Strategy> strategies_;
  Communicator ranks_;
  Communicator::Share runs_;
  SlowerPaths slower_;
  std::vector<PricedEdges> edges_;  // For each of `runs_`.
  SharedProfile profile_;
  std::vector<SharedProfile::Point> peaks_;    // By stage.
  mutable std::vector<PartAccount> accounts_;  // Empty until they are first asked for.
};

}  // namespace shardwright
