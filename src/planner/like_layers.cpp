#include "planner/like_layers.h"

#include <numeric>
#include <set>
#include <vector>

#include "base/disjoint_sets.h"
#include "planner/real_cost.h"
#include "planner/solutions.h"

namespace shardwright {
namespace {

// For each kind of node: the strategies that the plan uses for it or for a kind that it is tied to.
// A weight may take any, since it is there that layers most often differ to fill the last bytes.
std::vector<std::vector<Strategy>> strategies_of_tied_kinds(const TimeModel& model,
                                                            const Ties& ties,
                                                            std::span<const Strategy> plan) {
  const StepGraph& step = model.step();
  DisjointSets tied_kinds(step.node_kinds.size());
  std::vector<KindId> first_kinds;  // By group.
  for (NodeId node = 0; node < step.nodes.size(); ++node) {
    const NodeId group = ties.groups()[node];
    if (group == first_kinds.size()) first_kinds.push_back(step.nodes[node].kind);
    tied_kinds.unite(first_kinds[group], step.nodes[node].kind);
  }
  std::vector<std::set<Strategy>> used(step.node_kinds.size());
  for (NodeId node = 0; node < step.nodes.size(); ++node) {
    used[tied_kinds.find(step.nodes[node].kind)].insert(plan[node]);
  }
  std::vector<std::vector<Strategy>> offered(step.node_kinds.size());
  for (KindId kind = 0; kind < offered.size(); ++kind) {
    if (step.node_kinds[kind].role == NodeRole::parameter) {
      offered[kind].resize(model.strategy_count(kind));
      std::iota(offered[kind].begin(), offered[kind].end(), 0);
    } else {
      const std::set<Strategy>& own = used[tied_kinds.find(kind)];
      offered[kind].assign(own.begin(), own.end());
    }
  }
  return offered;
}

}  // namespace

std::optional<Solution> with_like_layers(const TimeModel& model, const Objective& objective,
                                         const Solution& plan, Cost most_cost,
                                         SearchSettings settings, const Communicator& ranks) {
  constexpr std::int64_t kRounds = 8;
  const Ties ties = model.ties_with_like_layers();
  if (!ties.first_breach(plan.strategies)) return std::nullopt;
  const std::vector<std::vector<Strategy>> offered =
      strategies_of_tied_kinds(model, ties, plan.strategies);
  const Formulation tied(model, {objective, [&](KindId kind) { return offered[kind]; }}, &ties);
  settings.deadline = {};  // The problem is tiny, and its answer should not depend on the clock.
  const Solution like = with_real_cost(
      model, tied.solve({.rounds = kRounds, .cutoff = most_cost + 1}, settings, ranks).solution,
      ranks);
  return cost_of(like) <= most_cost ? std::optional(without_bound(like)) : std::nullopt;
}

}  // namespace shardwright
