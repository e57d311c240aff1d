#include "partition/regions/regions.h"

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "base/clock.h"

namespace shardwright {
namespace {

// One subgraph for each region, and a last one for the separators.
struct Division {
  std::vector<Subgraph> subgraphs;
  std::vector<std::vector<NodeId>> boundaries;
};

// The order of the nodes within their parts. Nodes of high degree come last, so that the backward
// pass of a sweep rounds them first.
std::vector<NodeId> hubs_last(const Topology& topology) {
  constexpr std::size_t kOrdinaryDegree = 8;  // Up to this, nodes keep the order of the graph.
  std::vector<std::size_t> degrees(topology.node_count);
  for (const Topology::Link& edge : topology.edges) {
    ++degrees[edge.first];
    ++degrees[edge.second];
  }
  std::vector<NodeId> order(topology.node_count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](NodeId node) {
    return std::pair(std::max<std::size_t>(degrees[node], kOrdinaryDegree),
                     topology.sweep_order.empty() ? 0 : topology.sweep_order[node]);
  });
  return order;
}

Division divide(const Topology& topology, std::span<const NodeId> order,
                std::span<const RegionId> region_of, RegionId count) {
  Division division{std::vector<Subgraph>(count + 1), std::vector<std::vector<NodeId>>(count + 1)};
  const auto part_of = [&](NodeId node) { return std::min(region_of[node], count); };
  std::vector<NodeId> position(topology.node_count);
  for (const NodeId node : order) {
    Subgraph& subgraph = division.subgraphs[part_of(node)];
    position[node] = subgraph.charged_count++;
    subgraph.nodes.push_back(node);
  }
  for (EdgeId id = 0; id < topology.edges.size(); ++id) {
    const Topology::Link& edge = topology.edges[id];
    const RegionId part = std::min(part_of(edge.first), part_of(edge.second));
    division.subgraphs[part].edges.push_back({id, edge.first, edge.second});
  }

  for (RegionId part = 0; part <= count; ++part) {
    Subgraph& subgraph = division.subgraphs[part];
    std::unordered_map<NodeId, NodeId> copies;
    const auto localise = [&](NodeId node) {
      if (part_of(node) == part) return position[node];
      const auto [copy, is_new] = copies.try_emplace(node, subgraph.nodes.size());
      if (is_new) {
        subgraph.nodes.push_back(node);
        division.boundaries[part].push_back(position[node]);
      }
      return copy->second;
    };
    for (Subgraph::Link& edge : subgraph.edges) {
      edge.first = localise(edge.first);
      edge.second = localise(edge.second);
    }
  }
  division.boundaries[count].resize(division.subgraphs[count].nodes.size());
  std::iota(division.boundaries[count].begin(), division.boundaries[count].end(), 0);
  return division;
}

// Adds a region to a problem whose first nodes are the separators.
void append(const RegionProblem& part, Problem& whole) {
  TableCopier copy(part.problem.tables, whole.tables);
  std::vector<NodeId> ids;
  for (NodeId node = 0; node < part.interior_count(); ++node) {
    ids.push_back(whole.node_count());
    whole.node_costs.push_back(copy(part.problem.node_costs[node]));
  }
  for (const NodeId separator : part.boundary) {
    const Table extra = part.problem.costs_of(static_cast<NodeId>(ids.size()));
    std::vector<Cost> costs(extra.size());
    std::ranges::transform(extra, whole.costs_of(separator), costs.begin(), add_costs);
    whole.node_costs[separator] = whole.tables.intern(costs);
    ids.push_back(separator);
  }
  const auto first_edge = static_cast<EdgeId>(whole.edges.size());
  for (const Edge& edge : part.problem.edges) {
    whole.edges.push_back({ids[edge.first], ids[edge.second], copy(edge.costs)});
  }
  for (const MemoryTerm& term : part.problem.node_memory) {
    whole.node_memory.push_back({ids[term.owner], term.begin, term.end, copy(term.bytes)});
  }
  for (const MemoryTerm& term : part.problem.edge_memory) {
    whole.edge_memory.push_back({first_edge + term.owner, term.begin, term.end, copy(term.bytes)});
  }
}

}  // namespace

Regions::Regions(const ProblemSource& source, std::optional<RegionId> region_count,
                 const Communicator& communicator) {
  const Clock::time_point start = Clock::now();
  const Topology topology = source.topology();
  // A stored problem stays whole: regions would only copy and presolve its shared tables many
  // times.
  region_count_ = region_count.value_or(source.is_stored() ? 1 : default_region_count(topology));
  if (region_count_ > 1) communicator_ = communicator;
  // Only rank 0 cuts. METIS uses the C library's random numbers, which may differ between machines.
  if (communicator_.rank() == 0) region_of_ = cut_into_regions(topology, region_count_);
  region_of_ = communicator_.all_gather(std::move(region_of_));
  order_ = hubs_last(topology);
  Division division = divide(topology, order_, region_of_, region_count_);
  boundaries_ = std::move(division.boundaries);

  const Communicator::Share share = communicator_.share_of(region_count_);
  std::vector<Subgraph> subgraphs;
  for (auto id = static_cast<RegionId>(share.first); id < share.last; ++id) {
    parts_.push_back({id, {}, boundaries_[id]});
    subgraphs.push_back(std::move(division.subgraphs[id]));
  }
  parts_.push_back({kSeparator, {}, boundaries_.back()});
  subgraphs.push_back(std::move(division.subgraphs.back()));

  cutting_seconds_ = seconds_since(start);
  communicator.fail_together([&] {
    std::vector<Problem> problems = source.build(subgraphs);
    for (std::size_t i = 0; i < parts_.size(); ++i) parts_[i].problem = std::move(problems[i]);
  });
}

Problem Regions::assemble() const {
  Problem whole = separators().problem;
  for (const RegionProblem& part : gather([&](std::size_t index) { return parts_[index]; })) {
    append(part, whole);
  }
  return whole;
}

Assignment Regions::distribute(std::span<const Strategy> assembled) const {
  const auto sizes = gather([&](std::size_t index) { return parts_[index].interior_count(); });
  const std::size_t separator_count = separators().boundary.size();
  std::vector<std::size_t> starts(sizes.size());
  std::exclusive_scan(sizes.begin(), sizes.end(), starts.begin(), separator_count);

  Assignment assignment(parts_.size());
  std::ranges::copy(assembled.first(separator_count), std::back_inserter(assignment.back()));
  for (std::size_t index = 0; index < owned_count(); ++index) {
    const RegionId id = parts_[index].id;
    assignment[index].resize(parts_[index].problem.node_count());
    std::ranges::copy(assembled.subspan(starts[id], sizes[id]), assignment[index].begin());
    copy_boundary(index, assignment);
  }
  return assignment;
}

std::vector<Strategy> Regions::collect(const Assignment& assignment) const {
  Assignment all = gather([&](std::size_t index) { return assignment[index]; });
  all.push_back(assignment.back());
  std::vector<NodeId> next(all.size());
  std::vector<Strategy> strategies(order_.size());
  for (const NodeId node : order_) {
    const RegionId part = std::min(region_of_[node], region_count_);
    strategies[node] = all[part][next[part]++];
  }
  return strategies;
}

}  // namespace shardwright
