#include "mindspore/fusion/by_depth.h"

#include <span>

#include "mindspore/fusion/depths.h"

namespace shardwright {
namespace {

using GroupNumbers = std::vector<std::int64_t>;

// Puts those of a node's weights that have no group yet into `group`, and returns their number of
// elements. Nodes come deepest first, so a shared parameter stays with its deepest reader.
double join_group(const DepthGraph::Node& node, std::int64_t group, GroupNumbers& groups) {
  double elements = 0;
  for (const DepthGraph::Weight& weight : node.weights) {
    if (groups[weight.parameter] != 0) continue;
    groups[weight.parameter] = group;
    elements += static_cast<double>(weight.slice_elements);
  }
  return elements;
}

// The band, from 1 to `times`, that holds a depth. It bisects over the bands' ends, since a
// division could round across one.
std::int64_t band_of(double depth, double deepest, const DepthFusionSettings& settings) {
  std::int64_t first = 1;
  for (std::int64_t last = settings.times; first < last;) {
    const std::int64_t band = first + (last - first) / 2;
    const double end = static_cast<double>(band) * deepest * (1 - settings.tail_percent) /
                       static_cast<double>(settings.times - 1);
    if (depth <= end) {
      last = band;
    } else {
      first = band + 1;
    }
  }
  return first;
}

GroupNumbers fuse_in_bands(const DepthGraph& graph, std::span<const NodeDepth> depths,
                           const DepthFusionSettings& settings) {
  GroupNumbers groups(graph.parameter_count);
  const Depth deepest = depths.front().depth;
  for (const NodeDepth& entry : depths) {
    const std::int64_t band =
        band_of(entry.depth.scaled_like(deepest), deepest.scaled_like(deepest), settings);
    join_group(graph.nodes[entry.node], settings.times - band + 1, groups);
  }
  return groups;
}

// Algorithm 2: each group is filled up to what can be all-reduced during the previous group's
// computation. A group that takes no node leaves the next one no time, and MindSpore then puts all
// remaining nodes into that one.
GroupNumbers fuse_in_budgets(const DepthGraph& graph, std::span<const NodeDepth> depths,
                             const DepthFusionSettings& settings) {
  GroupNumbers groups(graph.parameter_count);
  const Depth deepest = depths.front().depth;
  auto next = depths.begin();
  double deepest_elements = 0;
  for (; next != depths.end() && next->depth == deepest; ++next) {
    deepest_elements += join_group(graph.nodes[next->node], 1, groups);
  }
  Depth high = deepest;
  double time = settings.tail_time;
  for (std::int64_t group = 1; next != depths.end(); ++group) {
    const double budget_elements = (time - settings.inherent_time) / settings.bandwidth;
    // A quirk of MindSpore: every group begins by counting the deepest nodes again.
    double elements = deepest_elements;
    Depth low = deepest;
    for (; next != depths.end(); ++next) {
      if (budget_elements > 0 && elements >= budget_elements && next->depth < low) break;
      elements += join_group(graph.nodes[next->node], group, groups);
      low = next->depth;
    }
    time = high.excess_over(low) * settings.computation_time_parameter;
    high = low;
  }
  return groups;
}

}  // namespace

std::vector<std::int64_t> fuse_by_depth(const DepthGraph& graph,
                                        const DepthFusionSettings& settings) {
  const std::vector<NodeDepth> depths = depths_of(graph);
  if (depths.empty()) return GroupNumbers(graph.parameter_count);
  return settings.algorithm == 1 ? fuse_in_bands(graph, depths, settings)
                                 : fuse_in_budgets(graph, depths, settings);
}

}  // namespace shardwright
