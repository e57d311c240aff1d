#include "cost/time/path_times.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <numeric>
#include <utility>

namespace shardwright {

// Bellman and Ford's algorithm: the paths to a layout are extended again whenever one of them has
// become faster. It adds the same times in the same order as Dijkstra's, and so rounds alike.
PathTimes::PathTimes(const ReshardingPlanner& planner, std::span<const LayoutId> starts)
    : planner_(planner),
      width_((starts.size() + kLanes - 1) / kLanes * kLanes),
      columns_(planner.graph().layouts().size()),
      seconds_(columns_.size() * width_, std::numeric_limits<double>::infinity()) {
  std::vector<double> extended = seconds_;
  for (std::uint32_t column = 0; column < starts.size(); ++column) {
    columns_[starts[column]] = column;
    seconds_[starts[column] * width_ + column] = 0;
  }
  for (bool has_changed = true; std::exchange(has_changed, false);) {
    for (LayoutId from = 0; from < columns_.size(); ++from) {
      const auto now = std::span(seconds_).subspan(from * width_, width_);
      const auto before = std::span(extended).subspan(from * width_, width_);
      if (std::ranges::equal(now, before)) continue;
      std::ranges::copy(now, before.begin());
      extend_paths_to(from, before);
      has_changed = true;
    }
  }
}

void PathTimes::extend_paths_to(LayoutId from, std::span<const double> seconds) {
  const LayoutGraph& graph = planner_.graph();
  for (auto i = graph.first_step_from(from); i < graph.first_step_from(from + 1); ++i) {
    const LayoutGraph::Step& step = graph.step(i);
    const double price =
        planner_.copies(from, step) ? std::max(planner_.seconds_of_step(i), kSecondsOfFreeCopy) : 0;
    double* const known = &seconds_[step.result * width_];
    for (std::size_t first = 0; first < seconds.size(); first += kLanes) {
      Lanes before;
      Lanes after;
      std::memcpy(&before, known + first, sizeof(Lanes));
      std::memcpy(&after, &seconds[first], sizeof(Lanes));
      after += price;
      after = after < before ? after : before;
      std::memcpy(known + first, &after, sizeof(Lanes));
    }
  }
}

const PathTimes& PathTimesCache::of(const ReshardingPlanner& planner,
                                    std::vector<LayoutId> starts) {
  // From this share of the layouts on, all are taken, so that other edges can use the result.
  constexpr std::size_t kOneIn = 8;
  std::ranges::sort(starts);
  starts.erase(std::unique(starts.begin(), starts.end()), starts.end());
  if (const std::size_t count = planner.graph().layouts().size(); kOneIn * starts.size() > count) {
    starts.resize(count);
    std::iota(starts.begin(), starts.end(), 0);
  }
  return known_.try_emplace({&planner, starts}, planner, starts).first->second;
}

}  // namespace shardwright
