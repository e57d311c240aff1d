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

// What the search counts for one node or edge. An infinite time is forbidden.
Cost to_cost(double seconds);

// The strategies of a kind of node that a problem offers, in rising order.
using StrategyFilter = std::function<std::vector<Strategy>(KindId)>;

// The resharding paths that a problem offers on each edge. By default it offers all.
struct PeakRanges {
  std::map<EdgeId, PeakRange> by_edge = {};
  PeakRange others = {};

  const PeakRange& of(EdgeId edge) const {
    const auto entry = by_edge.find(edge);
    return entry == by_edge.end() ? others : entry->second;
  }
};

// Upper limits on further objectives. The search knows only limits on memory, so each of these
// becomes a time point of its own.
struct ObjectiveLimits {
  std::vector<Objective> objectives = {};
  Cost most = 0;
};

// How a problem differs from its model.
struct Variation {
  Objective objective = {};
  StrategyFilter filter = {};              // Without one, all strategies are offered.
  std::optional<Bytes> memory_limit = {};  // In place of the deployment's.
  PeakRanges peak_ranges = {};
  ObjectiveLimits limits = {};
};

// A model as a problem for the search. The model must outlive it.
class ModelSource final : public ProblemSource {
 public:
  explicit ModelSource(const TimeModel& model, Variation variation = {});

  Topology topology() const override;
  std::vector<Problem> build(std::span<const Subgraph> subgraphs) const override;

  const TimeModel& model() const { return model_; }
  const std::vector<Strategy>& offered(KindId kind) const;
  const Variation& variation() const { return variation_; }
  // Translates this problem's numbers of strategies to the model's.
  std::vector<Strategy> in_model(std::vector<Strategy> strategies) const;

 private:
  const TimeModel& model_;
  Variation variation_;
  std::vector<Lazy<std::vector<Strategy>>> offered_;
};

}  // namespace shardwright
