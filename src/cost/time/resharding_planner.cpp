#include "cost/time/resharding_planner.h"

#include <algorithm>
#include <queue>

#include "cost/limits.h"

namespace shardwright {

ReshardingPlanner::ReshardingPlanner(const Shape& shape, int element_bytes, const Network& network,
                                     bool stays_even) {
  const Mesh& mesh = network.mesh();
  layouts_ = all_layouts(shape, mesh, true, kMostCandidates);
  expect_few_candidates(layouts_.size(), shape, mesh);
  for (const Layout& layout : layouts_) {
    ids_.emplace(layout, piece_bytes_.size());
    piece_bytes_.push_back(piece_elements(shape, layout, mesh) * element_bytes);
  }
  for (const Layout& layout : layouts_) {
    const Bytes before = piece_bytes_[steps_.size()];
    std::vector<PricedStep>& steps = steps_.emplace_back();
    for (const ReshardingStep& step : steps_from(layout, shape, mesh)) {
      const LayoutId result = id_of(step.result);
      if (stays_even && !is_even(shape, step.result, mesh)) continue;
      const Transfer transfer{step.collective, step.axes,
                              static_cast<double>(std::max(before, piece_bytes_[result]))};
      steps.push_back({transfer, result, network.seconds(transfer)});
    }
  }
  moves_ = std::vector<Lazy<std::vector<Resharding>>>(layouts_.size());
}

std::span<const Resharding> ReshardingPlanner::reshardings_from(LayoutId start) const {
  return moves_[start].get([&] { return shortest_paths(start); });
}

// Dijkstra's algorithm. Of equally fast moves, it prefers the one that holds less.
std::vector<Resharding> ReshardingPlanner::shortest_paths(LayoutId start) const {
  std::vector<Resharding> moves(steps_.size(), {std::numeric_limits<double>::infinity()});
  moves[start] = {};
  using Entry = std::tuple<double, Bytes, LayoutId>;
  const auto entry_of = [](const Resharding& move, LayoutId id) {
    return Entry{move.seconds, move.peak_bytes, id};
  };
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> queue;
  for (queue.push(entry_of(moves[start], start)); !queue.empty();) {
    const Entry entry = queue.top();
    queue.pop();
    const LayoutId from = std::get<LayoutId>(entry);
    if (entry != entry_of(moves[from], from)) continue;
    for (std::uint32_t i = 0; i < steps_[from].size(); ++i) {
      const PricedStep& step = steps_[from][i];
      Resharding move{moves[from].seconds + step.seconds, moves[from].copy_bytes,
                      moves[from].peak_bytes, from, i};
      const Bytes bytes = piece_bytes_[step.result];
      if (step.transfer.collective != Collective::local || bytes != piece_bytes_[from]) {
        move.peak_bytes = std::max(move.peak_bytes, move.copy_bytes + bytes);
        move.copy_bytes = bytes;
      }
      if (entry_of(move, step.result) < entry_of(moves[step.result], step.result)) {
        moves[step.result] = move;
        queue.push(entry_of(move, step.result));
      }
    }
  }
  return moves;
}

std::vector<PlannedStep> ReshardingPlanner::steps(LayoutId start, LayoutId end) const {
  const std::span<const Resharding> moves = reshardings_from(start);
  std::vector<PlannedStep> result;
  for (LayoutId id = end; id != start; id = moves[id].previous) {
    const PricedStep& step = steps_[moves[id].previous][moves[id].last_step];
    result.push_back({step.transfer, layouts_[id], step.seconds});
  }
  std::ranges::reverse(result);
  return result;
}

std::vector<Transfer> ReshardingPlanner::transfers(LayoutId start, LayoutId end) const {
  std::vector<Transfer> result;
  for (const PlannedStep& step : steps(start, end)) {
    if (step.transfer.collective != Collective::local) result.push_back(step.transfer);
  }
  return result;
}

}  // namespace shardwright
