#include "plan/time/choices.h"

#include <numeric>

#include "base/tally.h"
#include "cost/time/model_source.h"
#include "partition/mpi/share_out.h"
#include "plan/time/kernel_runs.h"

namespace shardwright {
namespace {

Cost cost_of_terms(double seconds, std::uint32_t count) {
  const Cost one = to_cost(seconds);
  if (one == kForbidden) return one;
  return static_cast<Cost>(std::min<WideCost>(WideCost{one} * count, kLargestCost));
}

Cost rounded_cost_of_run(const TimeModel& model, std::span<const Strategy> strategies,
                         std::size_t run) {
  const StepGraph& step = model.step();
  Cost cost = 0;
  for (const NodeId node : nodes_of_run(step, run)) {
    const Candidate& chosen = model.candidate_of(node, strategies[node]);
    cost = add_costs(cost, to_cost(chosen.compute_seconds + chosen.communication_seconds));
  }
  Tally edges;
  for_each_edge_of_run(step, run, [&](EdgeId id, const StepGraph::Link& edge) {
    edges.add({edge.kind, strategies[edge.source], strategies[edge.reader]}, id);
  });
  for (const auto& [first, count] : edges.classes()) {
    const StepGraph::Link edge = step.edges[first];
    const EdgeCosts::Entry entry =
        model.edge_costs(edge.kind).at(strategies[edge.source], strategies[edge.reader]);
    cost = add_costs(cost, cost_of_terms(entry.seconds, count));
  }
  return cost;
}

}  // namespace

std::vector<NodeChoice> count_choices(const TimeModel& model, std::span<const Strategy> strategies,
                                      const Communicator& ranks) {
  const PackedList& kinds = model.step().nodes.kinds;
  const Communicator::Share share = ranks.share_of(strategies.size());
  Tally own;
  for (NodeId node = share.first; node < share.last; ++node) {
    own.add({kinds[node], strategies[node]}, node);
  }
  Tally all;
  for (const auto& [node, count] : ranks.all_gather(own.classes())) {
    all.add({kinds[node], strategies[node]}, node, count);
  }
  std::vector<NodeChoice> choices;
  for (const auto& [node, count] : all.classes()) {
    choices.push_back({kinds[node], strategies[node], node, count});
  }
  return choices;
}

std::int64_t count_recomputed_layers(const TimeModel& model, std::span<const Strategy> strategies) {
  return std::ranges::count_if(model.step().order.layers(), [&](const ExecutionOrder::Span& layer) {
    return model.candidate_of(layer.first, strategies[layer.first]).is_recomputed;
  });
}

Cost rounded_cost_of(const TimeModel& model, std::span<const Strategy> strategies,
                     const Communicator& ranks) {
  const std::vector<Cost> costs =
      share_out(run_count_of(model.step()), ranks,
                [&](std::size_t run) { return rounded_cost_of_run(model, strategies, run); });
  return std::accumulate(costs.begin(), costs.end(), Cost{0}, add_costs);
}

}  // namespace shardwright
