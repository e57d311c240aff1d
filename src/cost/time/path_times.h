#pragma once

#include <map>
#include <vector>

#include "cost/time/resharding_planner.h"

namespace shardwright {

// The time and the copy of the fastest paths from many layouts, exactly as a ReshardingPlanner has
// them, but without their peaks and steps. Those are found for all starts at once, in vector
// instructions, and many times faster.
class PathTimes {
 public:
  PathTimes(const ReshardingPlanner& planner, std::span<const LayoutId> starts);

  Resharding between(LayoutId start, LayoutId end) const {
    const double seconds = seconds_[end * width_ + columns_[start]];
    return {seconds < kLeastRealSeconds ? 0 : seconds,
            seconds == 0 ? 0 : planner_.piece_bytes(end)};
  }

 private:
  // A free step that copies gets a time that vanishes beside any real one. So only a path that
  // copies nothing has the time 0.
  static constexpr double kSecondsOfFreeCopy = 1e-300;
  static constexpr double kLeastRealSeconds = 1e-200;
  // Left to themselves, compilers do not vectorise the inner loop, and it takes four times as long.
  using Lanes = double __attribute__((vector_size(16)));
  static constexpr std::size_t kLanes = sizeof(Lanes) / sizeof(double);

  void extend_paths_to(LayoutId from, std::span<const double> seconds);

  const ReshardingPlanner& planner_;
  std::size_t width_;  // The number of starts, rounded up to whole groups of lanes.
  std::vector<std::uint32_t> columns_;  // By layout.
  std::vector<double> seconds_;         // A row for each layout, with a column for each start.
};

// Lets the edges that carry tensors of one size share their PathTimes. For one thread.
class PathTimesCache {
 public:
  // The result covers at least these starts, which may repeat.
  const PathTimes& of(const ReshardingPlanner& planner, std::vector<LayoutId> starts);

 private:
  std::map<std::pair<const ReshardingPlanner*, std::vector<LayoutId>>, PathTimes> known_;
};

}  // namespace shardwright
