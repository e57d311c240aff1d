#pragma once

#include <functional>

#include "cost/time/time_model.h"
#include "problem/source.h"

namespace shardwright {

// The search counts picoseconds, rounded down so that its bounds hold for the unrounded model.
inline constexpr double kSecondsPerCost = 1e-12;
// Longer times are cut off here, at about 23 days.
inline constexpr double kLongestSeconds = 2e6;

// The strategies of a kind of node that a problem offers, in rising order.
using StrategyFilter = std::function<std::vector<Strategy>(KindId)>;

// A model as a problem for the search. The model must outlive it.
class ModelSource final : public ProblemSource {
 public:
  explicit ModelSource(const TimeModel& model)
      : ModelSource(model, model.deployment().memory_limit) {}
  // Without a filter it offers all strategies.
  ModelSource(const TimeModel& model, Bytes memory_limit, StrategyFilter filter = {});

  Topology topology() const override;
  std::vector<Problem> build(std::span<const Subgraph> subgraphs) const override;

  const std::vector<Strategy>& offered(KindId kind) const;
  // From this problem's numbers of strategies to the model's.
  std::vector<Strategy> in_model(std::vector<Strategy> strategies) const;

 private:
  const TimeModel& model_;
  Bytes memory_limit_;
  StrategyFilter filter_;
  std::vector<Lazy<std::vector<Strategy>>> offered_;
};

}  // namespace shardwright
