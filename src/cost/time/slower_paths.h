#pragma once

#include <map>
#include <span>
#include <vector>

#include "cost/time/time_model.h"
#include "problem/profile.h"

namespace shardwright {

// One of an edge's two paths, named by its buffer.
struct EdgePath {
  EdgeId edge = 0;
  EdgeBuffer buffer = EdgeBuffer::forward_peak;
};

// The edges of a plan that do not take their fastest paths. Nearly all plans have none.
struct SlowerPaths {
  std::map<EdgeId, PathPeaks> limits;
  double extra_seconds = 0;  // What they add to the step.
  // The paths whose buffers were in use where memory overflowed, whether or not they were changed.
  std::vector<EdgePath> at_overflows;

  PathPeaks limits_of(EdgeId edge) const {
    const auto entry = limits.find(edge);
    return entry == limits.end() ? kNoPeakLimits : entry->second;
  }
};

// Trades time for smaller buffers until no time point needs more than `target`, which the smallest
// paths must meet. `profile` starts as the memory under the fastest paths, and is kept up to date.
// `check` repeats this choice, so it is part of the cost model and must not change.
SlowerPaths slow_down_to_fit(const TimeModel& model, std::span<const Strategy> strategies,
                             Bytes target, Profile& profile);

}  // namespace shardwright
