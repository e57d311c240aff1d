#pragma once

#include "cost/time_model.h"
#include "problem/source.h"

namespace shardwright {

// The search counts picoseconds, rounded down so that its bounds hold for the unrounded model.
inline constexpr double kSecondsPerCost = 1e-12;
// Longer times are cut off here, at about 23 days.
inline constexpr double kLongestSeconds = 2e6;

// A model as a problem for the search. The model must outlive it.
class ModelSource final : public ProblemSource {
 public:
  explicit ModelSource(const TimeModel& model) : model_(model) {}
  Skeleton skeleton() const override;
  std::vector<Problem> build(std::span<const Excerpt> excerpts) const override;

 private:
  const TimeModel& model_;
};

}  // namespace shardwright
