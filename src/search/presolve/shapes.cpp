#include "search/presolve/shapes.h"

#include "problem/groups.h"

namespace shardwright {
namespace {

// Each node's neighbours that have more than one strategy, in rising order and once each.
Groups<NodeId> live_neighbours(const Problem& problem) {
  const Groups<EdgeId> edges = edges_by_node(problem);
  const auto list = [&](const auto& add) {
    std::vector<NodeId> last_added(problem.node_count(), problem.node_count());
    for (NodeId neighbour = 0; neighbour < problem.node_count(); ++neighbour) {
      if (problem.strategy_count(neighbour) == 1) continue;
      for (const EdgeId id : edges[neighbour]) {
        const Edge& edge = problem.edges[id];
        const NodeId node = edge.first == neighbour ? edge.second : edge.first;
        if (node == neighbour || last_added[node] == neighbour) continue;
        last_added[node] = neighbour;
        add(node, neighbour);
      }
    }
  };
  return {problem.node_count(), list};
}

}  // namespace

EliminationShape shape_of(NodeId node, std::span<const NodeId> neighbours, bool are_joined) {
  if (neighbours.empty()) return &EliminationCounts::one_node;
  if (neighbours.size() > 2) return &EliminationCounts::star;
  const auto earlier =
      std::ranges::count_if(neighbours, [&](NodeId other) { return other < node; });
  if (neighbours.size() == 1) {
    return earlier == 1 ? &EliminationCounts::contract : &EliminationCounts::merge;
  }
  if (earlier == 2) return &EliminationCounts::source;
  if (earlier == 1) return &EliminationCounts::operator_;
  return are_joined ? &EliminationCounts::triangle : &EliminationCounts::star;
}

EliminationCounts count_shapes(const Problem& problem, std::span<const NodeId> nodes) {
  EliminationCounts counts;
  if (nodes.empty()) return counts;
  const Groups<NodeId> neighbours = live_neighbours(problem);
  for (const NodeId node : nodes) {
    const std::span<const NodeId> own = neighbours[node];
    if (own.size() == 1 && neighbours[own[0]].size() == 1) {
      ++counts.two_nodes;
      continue;
    }
    const bool are_joined =
        own.size() == 2 && std::ranges::binary_search(neighbours[own[0]], own[1]);
    ++(counts.*shape_of(node, own, are_joined));
  }
  return counts;
}

}  // namespace shardwright
