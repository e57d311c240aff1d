#include "problem/source.h"

#include <numeric>

#include "problem/groups.h"

namespace shardwright {
namespace {

Problem copy_subgraph(const Problem& whole, const Groups<MemoryTerm>& node_memory,
                      const Groups<MemoryTerm>& edge_memory, const Subgraph& subgraph) {
  Problem part;
  part.step_count = whole.step_count;
  part.memory_limit = whole.memory_limit;
  if (subgraph.charged_count == whole.node_count()) part.tables.reserve(whole.tables.entry_count());
  TableCopier copy(whole.tables, part.tables);
  for (const NodeId node : subgraph.nodes) {
    const NodeId local = part.node_count();
    if (local >= subgraph.charged_count) {
      part.node_costs.push_back(part.tables.intern(std::vector<Cost>(whole.strategy_count(node))));
      continue;
    }
    part.node_costs.push_back(copy(whole.node_costs[node]));
    for (const MemoryTerm& term : node_memory[node]) {
      part.node_memory.push_back({local, term.begin, term.end, copy(term.bytes)});
    }
  }
  for (const Subgraph::Link& link : subgraph.edges) {
    const auto local = static_cast<EdgeId>(part.edges.size());
    part.edges.push_back({link.first, link.second, copy(whole.edges[link.id].costs)});
    for (const MemoryTerm& term : edge_memory[link.id]) {
      part.edge_memory.push_back({local, term.begin, term.end, copy(term.bytes)});
    }
  }
  return part;
}

}  // namespace

Problem build_whole(const ProblemSource& source) {
  const Topology topology = source.topology();
  Subgraph whole{std::vector<NodeId>(topology.node_count), topology.node_count, {}};
  std::iota(whole.nodes.begin(), whole.nodes.end(), 0);
  for (EdgeId id = 0; id < topology.edges.size(); ++id) {
    whole.edges.push_back({id, topology.edges[id].first, topology.edges[id].second});
  }
  return std::move(source.build({&whole, 1}).front());
}

Topology StoredProblem::topology() const {
  Topology topology{problem_.node_count(), {}};
  for (const Edge& edge : problem_.edges) {
    topology.edges.push_back({edge.first, edge.second, problem_.tables[edge.costs].size()});
  }
  return topology;
}

std::vector<Problem> StoredProblem::build(std::span<const Subgraph> subgraphs) const {
  const auto node_memory = group_by_owner(problem_.node_memory, problem_.node_count());
  const auto edge_memory = group_by_owner(problem_.edge_memory, problem_.edges.size());
  std::vector<Problem> parts;
  for (const Subgraph& subgraph : subgraphs) {
    parts.push_back(copy_subgraph(problem_, node_memory, edge_memory, subgraph));
  }
  return parts;
}

}  // namespace shardwright
