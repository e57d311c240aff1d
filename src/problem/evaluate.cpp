#include "problem/evaluate.h"

namespace shardwright {

Evaluation evaluate(const Problem& problem, std::span<const Strategy> chosen) {
  Evaluation result;
  const auto charge = [&](Cost cost) {
    if (cost == kForbidden) {
      ++result.forbidden_count;
    } else {
      result.cost += cost;
    }
  };
  for (NodeId node = 0; node < problem.node_count(); ++node) {
    charge(problem.costs_of(node)[chosen[node]]);
  }
  for (const Edge& edge : problem.edges) {
    charge(problem.tables[edge.costs][problem.entry_of(edge, chosen)]);
  }

  ProfileBuilder memory(problem.step_count);
  for (const MemoryTerm& term : problem.node_memory) {
    memory.add(term.begin, term.end, problem.tables[term.bytes][chosen[term.owner]]);
  }
  for (const MemoryTerm& term : problem.edge_memory) {
    const std::size_t entry = problem.entry_of(problem.edges[term.owner], chosen);
    memory.add(term.begin, term.end, problem.tables[term.bytes][entry]);
  }
  result.memory = memory.build();
  return result;
}

}  // namespace shardwright
