#include "cost/time/resharding_planner.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <queue>
#include <utility>

#include "cost/limits.h"

namespace shardwright {

ReshardingPlanner::ReshardingPlanner(const Shape& shape, double element_bytes,
                                     const Network& network, bool stays_even, double bucket_bytes) {
  const Mesh& mesh = network.mesh();
  layouts_ = all_layouts(shape, mesh, true, kMostCandidates);
  expect_few_candidates(layouts_.size(), shape, mesh);
  ids_.reserve(layouts_.size());
  for (const Layout& layout : layouts_) {
    ids_.emplace(layout, piece_bytes_.size());
    piece_bytes_.push_back(whole_bytes(piece_elements(shape, layout, mesh), element_bytes));
  }
  // Pieces have only a few sizes, so most steps repeat an earlier one's transfer.
  boost::unordered_flat_map<std::tuple<Collective, AxisSet, Bytes>, double> seconds;
  for (const Layout& layout : layouts_) {
    const Bytes before = piece_bytes_[steps_.size()];
    const std::vector<ReshardingStep> unpriced = steps_from(layout, shape, mesh);
    std::vector<PricedStep>& steps = steps_.emplace_back();
    steps.reserve(unpriced.size());
    for (const ReshardingStep& step : unpriced) {
      if (stays_even && !is_even(shape, step.result, mesh)) continue;
      const LayoutId result = id_of(step.result);
      const Bytes bytes = std::max(before, piece_bytes_[result]);
      const Transfer transfer{step.collective, step.axes, static_cast<double>(bytes)};
      if (step.collective == Collective::local) {
        steps.push_back({transfer, result});
        continue;
      }
      const auto [known, is_new] = seconds.try_emplace({step.collective, step.axes, bytes});
      if (is_new) known->second = network.seconds(transfer, bucket_bytes);
      steps.push_back({transfer, result, known->second});
    }
  }
  fastest_ = std::vector<Lazy<std::vector<Resharding>>>(layouts_.size());
  smallest_ = std::vector<Lazy<std::vector<Resharding>>>(layouts_.size());
}

// Dijkstra's algorithm, with paths ordered by `length_of`.
std::vector<Resharding> ReshardingPlanner::shortest_paths(LayoutId start, Bytes peak_limit,
                                                          const auto& length_of) const {
  std::vector<Resharding> paths(steps_.size(), {std::numeric_limits<double>::infinity()});
  paths[start] = {};
  using Entry = std::pair<decltype(length_of(paths[start])), LayoutId>;
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> queue;
  for (queue.emplace(length_of(paths[start]), start); !queue.empty();) {
    const auto [length, from] = queue.top();
    queue.pop();
    if (length != length_of(paths[from])) continue;
    for (std::uint32_t i = 0; i < steps_[from].size(); ++i) {
      const PricedStep& step = steps_[from][i];
      Resharding path{paths[from].seconds + step.seconds, paths[from].copy_bytes,
                      paths[from].peak_bytes, from, i};
      const Bytes bytes = piece_bytes_[step.result];
      if (step.transfer.collective != Collective::local || bytes != piece_bytes_[from]) {
        path.peak_bytes = std::max(path.peak_bytes, path.copy_bytes + bytes);
        path.copy_bytes = bytes;
      }
      Resharding& known = paths[step.result];
      if (path.peak_bytes <= peak_limit &&
          (std::isinf(known.seconds) || length_of(path) < length_of(known))) {
        known = path;
        queue.emplace(length_of(path), step.result);
      }
    }
  }
  return paths;
}

std::span<const Resharding> ReshardingPlanner::fastest_from(LayoutId start) const {
  return fastest_[start].get([&] { return fastest_within(start, kNoMemoryLimit); });
}

std::span<const Resharding> ReshardingPlanner::smallest_from(LayoutId start) const {
  return smallest_[start].get([&] {
    return shortest_paths(start, kNoMemoryLimit,
                          [](const Resharding& path) { return path.peak_bytes; });
  });
}

// Of two equally fast paths, this prefers the one that holds less.
std::vector<Resharding> ReshardingPlanner::fastest_within(LayoutId start, Bytes peak_limit) const {
  return shortest_paths(start, peak_limit, [](const Resharding& path) {
    return std::pair(path.seconds, path.peak_bytes);
  });
}

Resharding ReshardingPlanner::between(LayoutId start, LayoutId end, Bytes peak_limit) const {
  return peak_limit == kNoMemoryLimit ? fastest_from(start)[end]
                                      : fastest_within(start, peak_limit)[end];
}

std::vector<PlannedStep> ReshardingPlanner::steps(LayoutId start, LayoutId end,
                                                  Bytes peak_limit) const {
  std::vector<Resharding> limited;
  if (peak_limit != kNoMemoryLimit) limited = fastest_within(start, peak_limit);
  const std::span<const Resharding> paths = limited.empty() ? fastest_from(start) : limited;
  std::vector<PlannedStep> result;
  for (LayoutId id = end; id != start; id = paths[id].previous) {
    const PricedStep& step = steps_[paths[id].previous][paths[id].last_step];
    result.push_back({step.transfer, layouts_[id], step.seconds});
  }
  std::ranges::reverse(result);
  return result;
}

std::vector<Transfer> ReshardingPlanner::transfers(LayoutId start, LayoutId end,
                                                   Bytes peak_limit) const {
  std::vector<Transfer> result;
  for (const PlannedStep& step : steps(start, end, peak_limit)) {
    if (step.transfer.collective != Collective::local) result.push_back(step.transfer);
  }
  return result;
}

}  // namespace shardwright
