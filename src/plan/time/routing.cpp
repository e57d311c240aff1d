#include "plan/time/routing.h"

#include <tbb/parallel_for.h>

namespace shardwright {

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
  const StepGraph& step = model.step();
  Traffic traffic{{}, {routing.paths.begin(), routing.paths.end()}};
  for (EdgeId id = 0; id < step.edges.size(); ++id) {
    if (routing.of(id).value.empty() && routing.of(id).gradient.empty()) continue;
    const StepGraph::Link& edge = step.edges[id];
    PlacedEdge placed{model.graph().tensors()[edge.tensor].name,
                      {},
                      {},
                      edge.read.operand,
                      routing.paths_by_edge[id]};
    if (edge.source < step.kernel_count) placed.from = model.name_of(edge.source);
    if (edge.reader < step.kernel_count)
      placed.to = model.graph().operators()[edge.read.reader].name;
    traffic.edges.push_back(std::move(placed));
  }
  return traffic;
}

}  // namespace shardwright
