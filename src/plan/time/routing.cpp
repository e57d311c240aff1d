#include "plan/time/routing.h"

#include "partition/mpi/share_out.h"

namespace shardwright {
namespace {

PlacedEdge placed_edge(const TimeModel& model, EdgeId id, std::uint32_t path) {
  const StepGraph& step = model.step();
  const StepGraph::Link& edge = step.edges[id];
  PlacedEdge placed{model.graph().name_of(edge.tensor), {}, {}, edge.read.operand, path};
  if (edge.source < step.kernel_count) placed.from = model.name_of(edge.source);
  if (edge.reader < step.kernel_count) {
    placed.to = model.graph().name_of(model.graph().operators()[edge.read.reader]);
  }
  return placed;
}

}  // namespace

Routing find_paths(const TimeModel& model, std::span<const Strategy> strategies, SlowerPaths slower,
                   const Communicator& ranks) {
  const StepGraph& step = model.step();
  Routing routing{std::move(slower)};
  Tally tally;
  Interner<PathPeaks> limits_of_slow_edges;
  for (EdgeId id = 0; id < step.edges.size(); ++id) {
    const StepGraph::Link edge = step.edges[id];
    const std::uint32_t limits = routing.slower.limits.contains(id)
                                     ? limits_of_slow_edges.intern(routing.slower.limits_of(id)) + 1
                                     : 0;
    routing.paths_by_edge.push_back(
        tally.add({edge.kind, strategies[edge.source], strategies[edge.reader], limits}, id));
  }
  routing.edges_by_path = tally.classes();
  routing.paths = share_out(tally.classes().size(), ranks, [&](std::size_t path) {
    const EdgeId id = tally.classes()[path].first;
    const StepGraph::Link edge = step.edges[id];
    const EdgeKind& kind = step.edge_kinds[edge.kind];
    const EdgeCosts& costs = model.edge_costs(edge.kind);
    const Strategy source = strategies[edge.source];
    const Strategy reader = strategies[edge.reader];
    const PathPeaks limits = routing.slower.limits_of(id);
    return ReshardingPath{step.node_kinds[kind.source].operands[kind.source_operand].view,
                          costs.value_steps(source, reader, limits),
                          costs.gradient_steps(source, reader, limits)};
  });
  return routing;
}

Traffic describe_traffic(const TimeModel& model, const Routing& routing) {
  PackedList moves;
  for (EdgeId id = 0; id < model.step().edges.size(); ++id) {
    if (!routing.of(id).value.empty() || !routing.of(id).gradient.empty()) moves.push_back(id);
  }
  const auto describe = [model, moves, paths = routing.paths_by_edge](ChunkRange range) {
    return map_range(range,
                     [&](std::size_t i) { return placed_edge(model, moves[i], paths[moves[i]]); });
  };
  return {{moves.size(), describe}, routing.paths};
}

}  // namespace shardwright
