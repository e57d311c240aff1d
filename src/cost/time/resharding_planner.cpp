#include "cost/time/resharding_planner.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <queue>
#include <utility>

#include "cost/limits.h"

namespace shardwright {

namespace {

// Of two equally fast paths, the one that holds less is the shorter.
constexpr auto kByTime = [](const Resharding& path) {
  return std::pair(path.seconds, path.peak_bytes);
};
constexpr auto kByPeak = [](const Resharding& path) { return path.peak_bytes; };

ReshardingPlanner::Paths shared(std::vector<Resharding> paths) {
  return std::make_shared<const std::vector<Resharding>>(std::move(paths));
}

std::vector<Resharding> route_among(std::span<const Resharding> paths, LayoutId start,
                                    LayoutId end) {
  std::vector<Resharding> route{paths[end]};
  while (!std::isinf(route.back().seconds) && route.back().previous != start) {
    route.push_back(paths[route.back().previous]);
  }
  return route;
}

}  // namespace

std::shared_ptr<const LayoutGraph> layout_graph_of(const Shape& shape, const Mesh& mesh,
                                                   bool stays_even) {
  std::vector<Layout> layouts = all_layouts(shape, mesh, true, kMostCandidates);
  expect_few_candidates(layouts.size(), shape, mesh);
  return std::make_shared<const LayoutGraph>(std::move(layouts), shape, mesh, stays_even);
}

ReshardingPlanner::ReshardingPlanner(std::shared_ptr<const LayoutGraph> graph, const Shape& shape,
                                     double element_bytes, const Network& network,
                                     double bucket_bytes, Keeps keeps)
    : graph_(std::move(graph)),
      prices_{0},
      price_numbers_(graph_->step_count()),
      fastest_(keeps == Keeps::all_paths ? graph_->layouts().size() : 0),
      smallest_(fastest_.size()) {
  piece_bytes_.reserve(graph_->layouts().size());
  for (const Layout& layout : graph_->layouts()) {
    piece_bytes_.push_back(
        whole_bytes(piece_elements(shape, layout, network.mesh()), element_bytes));
  }
  boost::unordered_flat_map<std::tuple<Collective, AxisSet, double>, std::uint32_t> numbers;
  for (LayoutId from = 0; from < piece_bytes_.size(); ++from) {
    for (auto i = graph_->first_step_from(from); i < graph_->first_step_from(from + 1); ++i) {
      const Transfer transfer = transfer_of(from, graph_->step(i));
      if (transfer.collective == Collective::local) continue;
      const auto [entry, is_new] =
          numbers.try_emplace({transfer.collective, transfer.axes, transfer.bytes}, prices_.size());
      if (is_new) prices_.push_back(network.seconds(transfer, bucket_bytes));
      price_numbers_[i] = entry->second;
    }
  }
  prices_.shrink_to_fit();
}

Transfer ReshardingPlanner::transfer_of(LayoutId from, const LayoutGraph::Step& step) const {
  return {step.collective, step.axes,
          static_cast<double>(std::max(piece_bytes_[from], piece_bytes_[step.result]))};
}

// Dijkstra's algorithm, with paths ordered by `length_of`. With an end, it stops there.
std::vector<Resharding> ReshardingPlanner::shortest_paths(LayoutId start,
                                                          std::optional<LayoutId> end,
                                                          Bytes peak_limit,
                                                          const auto& length_of) const {
  std::vector<Resharding> paths(piece_bytes_.size(), {std::numeric_limits<double>::infinity()});
  paths[start] = {};
  using Entry = std::pair<decltype(length_of(paths[start])), LayoutId>;
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> queue;
  for (queue.emplace(length_of(paths[start]), start); !queue.empty();) {
    const auto [length, from] = queue.top();
    queue.pop();
    if (length != length_of(paths[from])) continue;
    if (from == end) break;
    for (auto i = graph_->first_step_from(from); i < graph_->first_step_from(from + 1); ++i) {
      const LayoutGraph::Step& step = graph_->step(i);
      Resharding path{paths[from].seconds + seconds_of_step(i), paths[from].copy_bytes,
                      paths[from].peak_bytes, from, i};
      if (copies(from, step)) {
        path.peak_bytes = std::max(path.peak_bytes, path.copy_bytes + piece_bytes_[step.result]);
        path.copy_bytes = piece_bytes_[step.result];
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

const ReshardingPlanner::Paths& ReshardingPlanner::kept_fastest_from(LayoutId start) const {
  return fastest_[start].get(
      [&] { return shared(shortest_paths(start, {}, kNoMemoryLimit, kByTime)); });
}

const ReshardingPlanner::Paths& ReshardingPlanner::kept_smallest_from(LayoutId start) const {
  return smallest_[start].get(
      [&] { return shared(shortest_paths(start, {}, kNoMemoryLimit, kByPeak)); });
}

ReshardingPlanner::Paths ReshardingPlanner::fastest_from(LayoutId start, Bytes peak_limit) const {
  if (!fastest_.empty() && peak_limit == kNoMemoryLimit) return kept_fastest_from(start);
  return shared(shortest_paths(start, {}, peak_limit, kByTime));
}

ReshardingPlanner::Paths ReshardingPlanner::smallest_from(LayoutId start) const {
  if (!smallest_.empty()) return kept_smallest_from(start);
  return shared(shortest_paths(start, {}, kNoMemoryLimit, kByPeak));
}

Bytes ReshardingPlanner::least_peak_between(LayoutId start, LayoutId end) const {
  if (start == end) return 0;
  if (!smallest_.empty()) return (*kept_smallest_from(start))[end].peak_bytes;
  return shortest_paths(start, end, kNoMemoryLimit, kByPeak)[end].peak_bytes;
}

ReshardingPlanner::Route ReshardingPlanner::route(LayoutId start, LayoutId end,
                                                  Bytes peak_limit) const {
  const auto search = [&] {
    return route_among(shortest_paths(start, end, peak_limit, kByTime), start, end);
  };
  if (peak_limit != kNoMemoryLimit) return search();
  if (!fastest_.empty()) return route_among(*kept_fastest_from(start), start, end);
  const std::scoped_lock lock(mutex_);
  Route& known = routes_[{start, end}];
  if (known.empty()) known = search();
  return known;
}

Resharding ReshardingPlanner::between(LayoutId start, LayoutId end, Bytes peak_limit) const {
  if (start == end) return {};
  if (!fastest_.empty() && peak_limit == kNoMemoryLimit) return (*kept_fastest_from(start))[end];
  return route(start, end, peak_limit).front();
}

std::vector<PlannedStep> ReshardingPlanner::steps(LayoutId start, LayoutId end,
                                                  Bytes peak_limit) const {
  if (start == end) return {};
  std::vector<PlannedStep> result;
  for (const Resharding& path : route(start, end, peak_limit)) {
    const LayoutGraph::Step& step = graph_->step(path.last_step);
    result.push_back({transfer_of(path.previous, step), graph_->layouts()[step.result],
                      seconds_of_step(path.last_step)});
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
