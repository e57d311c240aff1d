#include "partition/regions/cut.h"

#include <metis.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <map>
#include <mutex>
#include <numeric>
#include <set>
#include <stdexcept>

#include "problem/groups.h"

namespace shardwright {
namespace {

// A node with more neighbours than this is a hub, which ties distant parts of the graph together.
// Hubs would distort METIS's cut, so they are left out of it and become separators.
constexpr std::size_t kHubDegree = 48;

Groups<NodeId> neighbours_of(const Topology& topology) {
  std::vector<std::pair<NodeId, NodeId>> pairs;
  for (const Topology::Link& edge : topology.edges) {
    if (edge.first != edge.second) pairs.emplace_back(std::minmax(edge.first, edge.second));
  }
  std::ranges::sort(pairs);
  pairs.erase(std::unique(pairs.begin(), pairs.end()), pairs.end());
  return {topology.node_count, [&](const auto& add) {
            for (const auto& pair : pairs) {
              add(pair.first, pair.second);
              add(pair.second, pair.first);
            }
          }};
}

// The work at each node, scaled so that the sum suits METIS's 32-bit integers.
std::vector<idx_t> node_weights(const Topology& topology, const std::vector<bool>& is_hub) {
  constexpr double kWorkOfAnyEdge = 100;
  constexpr double kTotalWeight = 1e8;
  std::vector<double> work(topology.node_count);
  for (const Topology::Link& edge : topology.edges) {
    const double edge_work = kWorkOfAnyEdge + static_cast<double>(edge.work);
    if (!is_hub[edge.first]) work[edge.first] += edge_work * (is_hub[edge.second] ? 2 : 1);
    if (!is_hub[edge.second]) work[edge.second] += edge_work * (is_hub[edge.first] ? 2 : 1);
  }
  const double scale = kTotalWeight / std::accumulate(work.begin(), work.end(), 1.0);
  std::vector<idx_t> weights;
  weights.reserve(work.size());
  for (const double amount : work) weights.push_back(1 + static_cast<idx_t>(amount * scale));
  return weights;
}

// The region id of each of METIS's parts. METIS numbers neighbouring parts consecutively, and a
// rank owns consecutive regions. But some stretches of a graph take more work after presolve, as
// around its peak of memory. So neighbouring parts get distant ids, which balances the load: the
// even parts come first, then the odd ones, and so on within each half.
std::vector<RegionId> scattered_ids(RegionId count) {
  std::vector<RegionId> parts(count);
  std::iota(parts.begin(), parts.end(), 0);
  std::ranges::sort(parts, [](RegionId a, RegionId b) {
    return a != b && (a >> std::countr_zero(a ^ b) & 1) == 0;
  });
  std::vector<RegionId> ids(count);
  for (RegionId id = 0; id < count; ++id) ids[parts[id]] = id;
  return ids;
}

// Has METIS cut the graph, without its hubs' edges, into balanced parts with few edges between.
std::vector<RegionId> balanced_parts(const Topology& topology, const Groups<NodeId>& neighbours,
                                     const std::vector<bool>& is_hub, RegionId part_count) {
  std::vector<idx_t> offsets{0};
  std::vector<idx_t> adjacent;
  for (NodeId node = 0; node < topology.node_count; ++node) {
    for (const NodeId other : neighbours[node]) {
      if (!is_hub[node] && !is_hub[other]) adjacent.push_back(static_cast<idx_t>(other));
    }
    offsets.push_back(static_cast<idx_t>(adjacent.size()));
  }
  adjacent.push_back(0);  // METIS wants an array even for a graph without edges.

  std::array<idx_t, METIS_NOPTIONS> options{};
  METIS_SetDefaultOptions(options.data());
  options[METIS_OPTION_SEED] = 1;
  // METIS makes NCUTS cuts and keeps the smallest. On a large graph, several would delay the first
  // plan.
  constexpr NodeId kLargeGraph = 20'000;
  options[METIS_OPTION_NCUTS] = topology.node_count < kLargeGraph ? 4 : 1;
  std::vector<idx_t> weights = node_weights(topology, is_hub);
  std::vector<idx_t> parts(topology.node_count);
  auto node_count = static_cast<idx_t>(topology.node_count);
  auto parts_wanted = static_cast<idx_t>(part_count);
  idx_t constraint_count = 1;
  idx_t edges_cut = 0;
  // Weights are capped, since a few very heavy nodes can leave a part empty, and METIS then
  // complains on standard output.
  const idx_t heaviest =
      std::accumulate(weights.begin(), weights.end(), idx_t{0}) / (4 * parts_wanted);
  for (idx_t& weight : weights) weight = std::min(weight, std::max<idx_t>(heaviest, 1));
  // METIS keeps its random numbers and its handlers of signals in globals.
  static std::mutex one_at_a_time;
  const std::scoped_lock lock(one_at_a_time);
  const int status = METIS_PartGraphRecursive(
      &node_count, &constraint_count, offsets.data(), adjacent.data(), weights.data(), nullptr,
      nullptr, &parts_wanted, nullptr, nullptr, options.data(), &edges_cut, parts.data());
  if (status == METIS_ERROR_MEMORY) throw std::bad_alloc();
  if (status != METIS_OK) throw std::runtime_error("METIS could not cut the graph into regions");
  const std::vector<RegionId> ids = scattered_ids(part_count);
  std::vector<RegionId> regions(parts.size());
  std::ranges::transform(parts, regions.begin(), [&](idx_t part) { return ids[part]; });
  return regions;
}

// Makes one end of every edge between two regions a separator. This is a greedy vertex cover: the
// nodes with the most such edges go first.
void cover_crossing_edges(const Groups<NodeId>& neighbours, std::vector<RegionId>& regions) {
  const auto crossings = [&](NodeId node) {
    return std::ranges::count_if(neighbours[node], [&](NodeId other) {
      return regions[other] != kSeparator && regions[other] != regions[node];
    });
  };
  std::vector<std::pair<std::ptrdiff_t, NodeId>> ends;
  for (NodeId node = 0; node < regions.size(); ++node) {
    if (regions[node] != kSeparator && crossings(node) > 0) {
      ends.emplace_back(crossings(node), node);
    }
  }
  std::ranges::sort(ends, std::greater{});
  for (const auto& end : ends) {
    if (crossings(end.second) > 0) regions[end.second] = kSeparator;
  }
}

// A separator that touches one region at most separates nothing, and joins that region.
void return_needless_separators(const Groups<NodeId>& neighbours, std::vector<RegionId>& regions) {
  for (NodeId node = 0; node < regions.size(); ++node) {
    if (regions[node] != kSeparator) continue;
    RegionId lowest = kSeparator;
    RegionId highest = 0;
    for (const NodeId other : neighbours[node]) {
      if (regions[other] == kSeparator) continue;
      lowest = std::min(lowest, regions[other]);
      highest = std::max(highest, regions[other]);
    }
    if (lowest >= highest) regions[node] = highest;
  }
}

}  // namespace

// Every rank solves the separators, so the number of regions grows only with the square root of the
// number of nodes. Each region has its own copy of the tables that it shares with others. So a
// problem with many distinct tables, which shares few, gets more regions.
RegionId default_region_count(const Topology& topology) {
  constexpr double kFewestKindsPerRegion = 128;
  const double root = std::sqrt(topology.node_count);
  const double count = std::clamp(
      static_cast<double>(topology.edge_kind_count) / kFewestKindsPerRegion, root / 8, root / 2);
  return std::bit_floor(std::max<RegionId>(static_cast<RegionId>(count), 1));
}

std::vector<RegionId> cut_into_regions(const Topology& topology, RegionId region_count) {
  const RegionId part_count = std::min(region_count, topology.node_count / 2);
  std::vector<RegionId> regions(topology.node_count);
  if (part_count <= 1) return regions;

  const Groups<NodeId> neighbours = neighbours_of(topology);
  std::vector<bool> is_hub(topology.node_count);
  for (NodeId node = 0; node < topology.node_count; ++node) {
    is_hub[node] = neighbours[node].size() > kHubDegree;
  }
  regions = balanced_parts(topology, neighbours, is_hub, part_count);
  for (NodeId node = 0; node < topology.node_count; ++node) {
    if (is_hub[node]) regions[node] = kSeparator;
  }
  cover_crossing_edges(neighbours, regions);
  return_needless_separators(neighbours, regions);
  return regions;
}

std::size_t widest_boundary(const Topology& topology, std::span<const RegionId> regions) {
  std::map<RegionId, std::set<NodeId>> boundaries;
  for (const Topology::Link& edge : topology.edges) {
    if (regions[edge.first] < regions[edge.second])
      boundaries[regions[edge.first]].insert(edge.second);
    if (regions[edge.second] < regions[edge.first])
      boundaries[regions[edge.second]].insert(edge.first);
  }
  std::size_t widest = 0;
  for (const auto& entry : boundaries) widest = std::max(widest, entry.second.size());
  return widest;
}

}  // namespace shardwright
