#include "problem/tied_source.h"

#include <stdexcept>

namespace shardwright {

struct TiedSource::Expansion {
  Subgraph subgraph;              // A subgraph of the untied problem.
  std::vector<NodeId> positions;  // For each of its nodes: its group's place in the tied subgraph.
};

namespace {

// Merges the nodes of `members` into their groups, whose numbers `positions` gives. Costs are
// summed, and an edge within a group becomes a loop.
Problem fold(Problem members, const std::vector<NodeId>& positions, std::size_t group_count) {
  std::vector<std::vector<Cost>> sums(group_count);
  for (NodeId member = 0; member < members.node_count(); ++member) {
    const Table costs = members.costs_of(member);
    std::vector<Cost>& sum = sums[positions[member]];
    if (!sum.empty() && sum.size() != costs.size()) {
      throw std::logic_error("tied nodes have different strategies");
    }
    sum.resize(costs.size());
    std::ranges::transform(sum, costs, sum.begin(), add_costs);
  }
  members.node_costs.clear();
  for (const std::vector<Cost>& sum : sums)
    members.node_costs.push_back(members.tables.intern(sum));
  for (MemoryTerm& term : members.node_memory) term.owner = positions[term.owner];
  std::ranges::stable_sort(members.node_memory, {}, &MemoryTerm::owner);
  for (Edge& edge : members.edges)
    edge = {positions[edge.first], positions[edge.second], edge.costs};
  return members;
}

}  // namespace

TiedSource::TiedSource(const ProblemSource& untied, std::vector<NodeId> groups)
    : untied_(untied), untied_topology_(untied.topology()), groups_(std::move(groups)) {
  for (NodeId node = 0; node < groups_.size(); ++node) {
    members_.resize(std::max<std::size_t>(members_.size(), groups_[node] + 1));
    members_[groups_[node]].push_back(node);
  }
}

Topology TiedSource::topology() const {
  Topology topology = untied_topology_;
  topology.node_count = static_cast<NodeId>(members_.size());
  if (!topology.sweep_order.empty()) topology.sweep_order.resize(members_.size());
  for (NodeId group = 0; group < topology.sweep_order.size(); ++group) {
    topology.sweep_order[group] = untied_topology_.sweep_order[members_[group].front()];
  }
  for (Topology::Link& link : topology.edges) {
    link = {groups_[link.first], groups_[link.second], link.work};
  }
  return topology;
}

// The untied nodes that are needed to build a tied subgraph. A charged group needs all its members.
// Any other group needs its first member, and the members at the ends of the subgraph's edges.
TiedSource::Expansion TiedSource::expand(const Subgraph& subgraph) const {
  Expansion result;
  boost::unordered_flat_map<NodeId, NodeId> numbers;
  const auto add = [&](NodeId member, NodeId position) {
    const auto [entry, is_new] = numbers.try_emplace(member, numbers.size());
    if (is_new) {
      result.subgraph.nodes.push_back(member);
      result.positions.push_back(position);
    }
    return entry->second;
  };
  for (NodeId position = 0; position < subgraph.charged_count; ++position) {
    for (const NodeId member : members_[subgraph.nodes[position]]) add(member, position);
  }
  result.subgraph.charged_count = static_cast<NodeId>(numbers.size());
  for (NodeId position = subgraph.charged_count; position < subgraph.nodes.size(); ++position) {
    add(members_[subgraph.nodes[position]].front(), position);
  }
  for (const Subgraph::Link& link : subgraph.edges) {
    const Topology::Link& ends = untied_topology_.edges[link.id];
    result.subgraph.edges.push_back(
        {link.id, add(ends.first, link.first), add(ends.second, link.second)});
  }
  return result;
}

std::vector<Problem> TiedSource::build(std::span<const Subgraph> subgraphs) const {
  std::vector<Subgraph> untied_subgraphs;
  std::vector<std::vector<NodeId>> positions;
  for (const Subgraph& subgraph : subgraphs) {
    Expansion expansion = expand(subgraph);
    untied_subgraphs.push_back(std::move(expansion.subgraph));
    positions.push_back(std::move(expansion.positions));
  }
  std::vector<Problem> problems = untied_.build(untied_subgraphs);
  for (std::size_t i = 0; i < problems.size(); ++i) {
    problems[i] = fold(std::move(problems[i]), positions[i], subgraphs[i].nodes.size());
  }
  return problems;
}

std::vector<Strategy> TiedSource::untie(std::span<const Strategy> strategies) const {
  if (strategies.size() != members_.size()) throw std::logic_error("a plan of another problem");
  std::vector<Strategy> untied;
  untied.reserve(groups_.size());
  for (const NodeId group : groups_) untied.push_back(strategies[group]);
  return untied;
}

}  // namespace shardwright
