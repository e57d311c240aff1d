#include "cost/time/slower_paths.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <stdexcept>
#include <vector>

namespace shardwright {
namespace {

// A greedy knapsack at each time point that overflows. It takes the slower path that costs least
// for each byte of the overflow that it removes.
class PathChooser {
 public:
  PathChooser(const TimeModel& model, std::span<const Strategy> strategies, Overflows overflows)
      : model_(model), strategies_(strategies), overflows_(std::move(overflows)) {}

  SlowerPaths run() {
    for (const auto& [point, overflow] : overflows_) {
      const std::vector<EdgePath>& paths = overflow.paths;
      result_.at_overflows.insert(result_.at_overflows.end(), paths.begin(), paths.end());
      while (overflow.excess_bytes > 0) apply(cheapest_change(paths, overflow.excess_bytes));
    }
    return std::move(result_);
  }

 private:
  struct Change {
    EdgeId edge = 0;
    PathPeaks limits;
  };

  EdgeCosts::Entry entry_of(EdgeId id, PathPeaks limits) const {
    const StepGraph::Link& edge = model_.step().edges[id];
    return model_.edge_costs(edge.kind).at(strategies_[edge.source], strategies_[edge.reader],
                                           limits);
  }

  Change cheapest_change(std::span<const EdgePath> paths, Bytes overflow) const {
    Change best;
    double least_rate = std::numeric_limits<double>::infinity();
    for (const EdgePath& path : paths) {
      PathPeaks limits = result_.limits_of(path.edge);
      const EdgeCosts::Entry now = entry_of(path.edge, limits);
      for (EdgeCosts::Entry next = now; !std::isinf(next.seconds);) {
        limits[path.buffer] = next.bytes_of(path.buffer) - 1;
        next = entry_of(path.edge, limits);
        const Bytes saved =
            std::min(now.bytes_of(path.buffer) - next.bytes_of(path.buffer), overflow);
        const double rate = (next.seconds - now.seconds) / static_cast<double>(saved);
        if (rate >= least_rate) continue;
        least_rate = rate;
        best = {path.edge, limits};
      }
    }
    if (std::isinf(least_rate))
      throw std::logic_error("the smallest paths do not meet their own peak");
    return best;
  }

  void apply(const Change& change) {
    const EdgeCosts::Entry before = entry_of(change.edge, result_.limits_of(change.edge));
    const EdgeCosts::Entry after = entry_of(change.edge, change.limits);
    for (const auto& live_range : model_.step().edge_ranges[change.edge]) {
      const Bytes saved = before.bytes_held(live_range) - after.bytes_held(live_range);
      for (auto at = overflows_.lower_bound(live_range.begin);
           saved > 0 && at != overflows_.end() && at->first < live_range.end; ++at) {
        at->second.excess_bytes -= saved;
      }
    }
    result_.limits[change.edge] = change.limits;
    result_.extra_seconds += after.seconds - before.seconds;
  }

  const TimeModel& model_;
  std::span<const Strategy> strategies_;
  Overflows overflows_;
  SlowerPaths result_;
};

}  // namespace

SlowerPaths slow_down_to_fit(const TimeModel& model, std::span<const Strategy> strategies,
                             Overflows overflows) {
  return PathChooser(model, strategies, std::move(overflows)).run();
}

}  // namespace shardwright
