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
  PathChooser(const TimeModel& model, std::span<const Strategy> strategies, Bytes target,
              Profile& profile)
      : model_(model), strategies_(strategies), target_(target), profile_(profile) {}

  SlowerPaths run() {
    for (const auto& [point, paths] : paths_in_use_at_overflows()) {
      result_.at_overflows.insert(result_.at_overflows.end(), paths.begin(), paths.end());
      while (profile_[point] > target_) apply(cheapest_change(paths, profile_[point] - target_));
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

  std::map<TimePoint, std::vector<EdgePath>> paths_in_use_at_overflows() const {
    std::map<TimePoint, std::vector<EdgePath>> paths;
    for (EdgeId id = 0; id < model_.step().edges.size(); ++id) {
      for (const auto& live_range : model_.step().edges[id].live_ranges) {
        if (live_range.what == EdgeBuffer::resharded_copy) continue;  // No path changes its size.
        for (TimePoint point = live_range.begin; point < live_range.end; ++point) {
          if (profile_[point] > target_ && entry_of(id, kNoPeakLimits).bytes_held(live_range) > 0) {
            paths[point].push_back({id, live_range.what});
          }
        }
      }
    }
    return paths;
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
    for (const auto& live_range : model_.step().edges[change.edge].live_ranges) {
      const Bytes saved = before.bytes_held(live_range) - after.bytes_held(live_range);
      for (TimePoint point = live_range.begin; saved > 0 && point < live_range.end; ++point) {
        profile_[point] -= saved;
      }
    }
    result_.limits[change.edge] = change.limits;
    result_.extra_seconds += after.seconds - before.seconds;
  }

  const TimeModel& model_;
  std::span<const Strategy> strategies_;
  Bytes target_;
  Profile& profile_;
  SlowerPaths result_;
};

}  // namespace

SlowerPaths slow_down_to_fit(const TimeModel& model, std::span<const Strategy> strategies,
                             Bytes target, Profile& profile) {
  return PathChooser(model, strategies, target, profile).run();
}

}  // namespace shardwright
