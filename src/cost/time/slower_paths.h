#pragma once

#include <map>
#include <span>
#include <vector>

#include "cost/time/time_model.h"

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

// A time point at which a plan needs too much memory on its fastest paths.
struct Overflow {
  Bytes excess_bytes = 0;
  std::vector<EdgePath> paths;  // Those whose buffers are in use then, in the order of their edges.
};
using Overflows = std::map<TimePoint, Overflow>;

// Trades time for smaller buffers until no excess is left, which the smallest paths must achieve.
// `check` repeats this choice, so it is part of the cost model and must not change.
SlowerPaths slow_down_to_fit(const TimeModel& model, std::span<const Strategy> strategies,
                             Overflows overflows);

}  // namespace shardwright
