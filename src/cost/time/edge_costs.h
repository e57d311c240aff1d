#pragma once

#include <array>
#include <span>
#include <vector>

#include "cost/step/step_graph.h"
#include "cost/strategies/candidates.h"
#include "cost/time/resharding_planner.h"

namespace shardwright {

// What one kind of edge costs for any pair of strategies.
class EdgeCosts {
 public:
  struct Entry {
    double seconds = 0;  // That add to the step. Infinite if the pair is forbidden.
    std::array<Bytes, kEdgeBufferCount> buffers{};
    bool is_recomputed = false;

    Bytes bytes_held(const LiveRange<EdgeBuffer>& live_range) const {
      return applies(live_range.when, is_recomputed)
                 ? buffers[static_cast<std::size_t>(live_range.what)]
                 : 0;
    }
  };
  // The collectives of a move, and how often it is made in a step.
  struct RepeatedResharding {
    std::vector<Transfer> transfers;
    std::int64_t count = 0;
  };

  // The planners must outlive it.
  EdgeCosts(const EdgeKind& kind, const Operand& as_read, const Deployment& deployment,
            const ReshardingPlanner& values, const ReshardingPlanner& gradients,
            std::span<const Candidate> sources, std::span<const Candidate> readers);

  Entry at(Strategy source, Strategy reader) const;
  // With a row for each of the sources.
  std::vector<Entry> among(std::span<const Strategy> sources,
                           std::span<const Strategy> readers) const;
  // The tensor's, and then its gradient's.
  std::array<RepeatedResharding, 2> reshardings(Strategy source, Strategy reader) const;
  std::vector<PlannedStep> value_steps(Strategy source, Strategy reader) const;
  std::vector<PlannedStep> gradient_steps(Strategy source, Strategy reader) const;

 private:
  struct End {
    LayoutId value = 0;
    LayoutId gradient = 0;
    bool is_recomputed = false;
  };

  std::int64_t forward_count(End to) const;
  std::int64_t backward_count(End from, End to) const;
  Entry price_of(End from, End to, const Resharding& forward, const Resharding& backward) const;

  EdgeKind kind_;
  const Operand* as_read_;
  std::int64_t micro_batches_;
  double exposed_share_;
  const ReshardingPlanner* values_;
  const ReshardingPlanner* gradients_;
  std::vector<End> sources_;
  std::vector<End> readers_;
};

}  // namespace shardwright
