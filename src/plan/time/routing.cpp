#include "plan/time/routing.h"

#include <tbb/parallel_for.h>

namespace shardwright {
namespace {

PlacedEdge placed_edge(const TimeModel& model, EdgeId id, std::uint32_t path) {
  const StepGraph& step = model.step();
  const StepGraph::Link& edge = step.edges[id];
  PlacedEdge placed{
      std::string(model.graph().name_of(edge.tensor)), {}, {}, edge.read.operand, path};
  if (edge.source < step.kernel_count) placed.from = model.name_of(edge.source);
  if (edge.reader < step.kernel_count) placed.to = model.graph().operators()[edge.read.reader].name;
  return placed;
}

}  // namespace

Routing find_paths(const TimeModel& model, std::span<const Strategy> strategies, SlowerPaths slower,
                   const Communicator& ranks) {
  const StepGraph& step = model.step();
  Routing routing{std::move(slower)};
  Interner<std::tuple<KindId, Strategy, Strategy, PathPeaks>> distinct;
  for (EdgeId id = 0; id < step.edges.size(); ++id) {
    const StepGraph::Link& edge = step.edges[id];
    routing.paths_by_edge.push_back(
        distinct.intern({edge.kind, strategies[edge.source], strategies[edge.reader],
                         routing.slower.limits_of(id)}));
  }
  const Communicator::Share share = ranks.share_of(distinct.size());
  std::vector<ReshardingPath> mine(share.last - share.first);
  tbb::parallel_for(share.first, share.last, [&](std::size_t id) {
    const auto [kind_id, source, reader, limits] = distinct[id];
    const EdgeKind& kind = step.edge_kinds[kind_id];
    const EdgeCosts& costs = model.edge_costs(kind_id);
    mine[id - share.first] = {step.node_kinds[kind.source].operands[kind.source_operand].view,
                              costs.value_steps(source, reader, limits),
                              costs.gradient_steps(source, reader, limits)};
  });
  routing.paths = ranks.all_gather(std::move(mine));
  return routing;
}

Traffic describe_traffic(const TimeModel& model, const Routing& routing) {
  std::vector<std::pair<EdgeId, std::uint32_t>> moves;  // Each with its path.
  for (EdgeId id = 0; id < model.step().edges.size(); ++id) {
    if (routing.of(id).value.empty() && routing.of(id).gradient.empty()) continue;
    moves.emplace_back(id, routing.paths_by_edge[id]);
  }
  const std::size_t count = moves.size();
  const auto describe = [model, all = std::move(moves)](ChunkRange range) {
    return map_range(
        range, [&](std::size_t i) { return placed_edge(model, all[i].first, all[i].second); });
  };
  return {{count, describe}, routing.paths};
}

}  // namespace shardwright
