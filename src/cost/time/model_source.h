#pragma once

#include <functional>
#include <map>
#include <utility>

#include "cost/time/time_model.h"
#include "problem/source.h"

namespace shardwright {

// The search counts picoseconds, rounded down so that its bounds hold for the unrounded model.
inline constexpr double kSecondsPerCost = 1e-12;
// Longer times are cut off here, at about 23 days.
inline constexpr double kLongestSeconds = 2e6;

// The strategies of a kind of node that a problem offers, in rising order.
using StrategyFilter = std::function<std::vector<Strategy>(KindId)>;

// A Lagrange multiplier on the memory that is in use at one time point.
struct MemoryPenalty {
  TimePoint point = 0;
  double cost_per_byte = 0;
};

// The resharding paths that a problem offers on each edge. By default it offers all.
struct PeakRanges {
  std::map<EdgeId, PeakRange> by_edge = {};
  PeakRange others = {};

  const PeakRange& of(EdgeId edge) const {
    const auto entry = by_edge.find(edge);
    return entry == by_edge.end() ? others : entry->second;
  }
};

// A model as a problem for the search. The model must outlive it.
class ModelSource final : public ProblemSource {
 public:
  explicit ModelSource(const TimeModel& model)
      : ModelSource(model, model.deployment().memory_limit) {}
  // Without a filter it offers all strategies.
  ModelSource(const TimeModel& model, Bytes memory_limit, StrategyFilter filter = {});
  // The Lagrangian relaxation: memory has no limit, but adds to the cost.
  ModelSource(const TimeModel& model, MemoryPenalty penalty) : ModelSource(model, kNoMemoryLimit) {
    penalty_ = penalty;
  }
  ModelSource(const TimeModel& model, PeakRanges ranges) : ModelSource(model) {
    ranges_ = std::move(ranges);
  }

  Topology topology() const override;
  std::vector<Problem> build(std::span<const Subgraph> subgraphs) const override;

  const std::vector<Strategy>& offered(KindId kind) const;
  const PeakRanges& peak_ranges() const { return ranges_; }
  // Translates this problem's numbers of strategies to the model's.
  std::vector<Strategy> in_model(std::vector<Strategy> strategies) const;

 private:
  const TimeModel& model_;
  Bytes memory_limit_;
  MemoryPenalty penalty_;
  PeakRanges ranges_;
  StrategyFilter filter_;
  std::vector<Lazy<std::vector<Strategy>>> offered_;
};

// A plan's cost as the search counts it: on the fastest paths, with each term rounded down.
Cost rounded_cost_of(const TimeModel& model, std::span<const Strategy> strategies);

}  // namespace shardwright
