#include "mindspore/model/source.h"

#include <tbb/parallel_for.h>
#include <tbb/parallel_for_each.h>

#include <map>

namespace shardwright::mindspore {
namespace {

struct Tables {
  std::vector<Cost> costs;
  std::vector<Bytes> memory;
};

Cost cost_of(const Model& model, const CostRecord& record) {
  const double units = model.cost_weights().objective(record) / model.objective_per_cost();
  return static_cast<Cost>(std::min(units, static_cast<double>(kLargestCost) / 2));
}

Tables node_tables(const Model& model, const CandidateList& candidate_list) {
  Tables tables;
  for (const Candidate& candidate : candidate_list.candidates) {
    tables.costs.push_back(cost_of(model, candidate.record));
    tables.memory.push_back(static_cast<Bytes>(candidate.record.memory_with_reuse));
  }
  return tables;
}

Tables edge_tables(const Model& model, const EdgeKind& kind) {
  const std::size_t rows = model.nodes().layout_lists[kind.sources].size();
  const std::size_t columns = model.nodes().layout_lists[kind.readers].size();
  Tables tables{std::vector<Cost>(rows * columns, kForbidden), std::vector<Bytes>(rows * columns)};
  tbb::parallel_for(std::size_t{0}, rows, [&](std::size_t row) {
    for (Strategy column = 0; column < columns; ++column) {
      const std::optional<Passage> passage = model.passage(kind, row, column);
      if (!passage) continue;
      tables.costs[row * columns + column] = cost_of(model, passage->record);
      tables.memory[row * columns + column] = static_cast<Bytes>(passage->record.memory_with_reuse);
    }
  });
  return tables;
}

// Puts the tables of each kind into a problem once.
class TableShelf {
 public:
  struct Ids {
    TableId costs = 0;
    TableId memory = 0;
  };

  explicit TableShelf(TablePool& pool) : pool_(pool) {}

  Ids get(std::uint32_t kind, const auto& make) {
    const auto [entry, is_new] = ids_.try_emplace(kind);
    if (is_new) {
      const Tables& tables = make();
      entry->second = {pool_.intern(tables.costs), pool_.intern(tables.memory)};
    }
    return entry->second;
  }

 private:
  TablePool& pool_;
  std::map<std::uint32_t, Ids> ids_;
};

// All of MindSpore's memory is held at once: the problem has a single time point.
Problem build_subgraph(const Model& model, const Subgraph& subgraph,
                       const std::map<std::uint32_t, Tables>& edge_kinds) {
  const NodeGraph& graph = model.nodes();
  Problem problem;
  problem.step_count = 1;
  problem.memory_limit = model.deployment().memory_limit;
  TableShelf node_shelf(problem.tables);
  for (const NodeId node : subgraph.nodes) {
    const CandidateList& candidate_list = graph.candidate_list_of(node);
    if (problem.node_count() >= subgraph.charged_count) {
      problem.node_costs.push_back(
          problem.tables.intern(std::vector<Cost>(candidate_list.candidates.size())));
      continue;
    }
    const auto ids = node_shelf.get(graph.nodes[node].candidate_list,
                                    [&] { return node_tables(model, candidate_list); });
    problem.node_memory.push_back({problem.node_count(), 0, 1, ids.memory});
    problem.node_costs.push_back(ids.costs);
  }
  TableShelf edge_shelf(problem.tables);
  for (const Subgraph::Link& link : subgraph.edges) {
    const std::uint32_t kind = graph.edges[link.id].kind;
    const auto ids = edge_shelf.get(kind, [&]() -> const Tables& { return edge_kinds.at(kind); });
    problem.edge_memory.push_back({static_cast<EdgeId>(problem.edges.size()), 0, 1, ids.memory});
    problem.edges.push_back({link.first, link.second, ids.costs});
  }
  return problem;
}

}  // namespace

Topology Source::topology() const {
  const NodeGraph& graph = model_.nodes();
  Topology topology{static_cast<NodeId>(graph.nodes.size()), {}, graph.edge_kinds.size()};
  for (const NodeGraph::Link& edge : graph.edges) {
    topology.edges.push_back({edge.source, edge.reader});
  }
  return topology;
}

std::vector<Problem> Source::build(std::span<const Subgraph> subgraphs) const {
  const NodeGraph& graph = model_.nodes();
  std::map<std::uint32_t, Tables> edge_kinds;
  for (const Subgraph& subgraph : subgraphs) {
    for (const Subgraph::Link& link : subgraph.edges)
      edge_kinds.try_emplace(graph.edges[link.id].kind);
  }
  tbb::parallel_for_each(edge_kinds.begin(), edge_kinds.end(), [&](auto& entry) {
    entry.second = edge_tables(model_, graph.edge_kinds[entry.first]);
  });
  std::vector<Problem> problems(subgraphs.size());
  tbb::parallel_for(std::size_t{0}, subgraphs.size(), [&](std::size_t i) {
    problems[i] = build_subgraph(model_, subgraphs[i], edge_kinds);
  });
  return problems;
}

}  // namespace shardwright::mindspore
