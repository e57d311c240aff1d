#include "planner/relaxation/segment_order.h"

#include <algorithm>
#include <utility>

namespace shardwright {
namespace {

// Where a tensor first appears in the step: at a kernel, and at one of its operands.
using Appearance = std::pair<NodeId, std::uint32_t>;

Appearance appearance_of_held(const StepGraph& step, NodeId holder) {
  if (const PackedList::Slice made = step.edges_by_reader[holder]; !made.empty()) {
    const StepGraph::Link edge = step.edges[made.front()];
    return {edge.source, step.edge_kinds[edge.kind].source_operand};
  }
  const PackedList::Slice reads = step.edges_by_source[holder];
  if (reads.empty()) return {};
  const StepGraph::Link edge = step.edges[reads.front()];
  return {edge.reader, step.edge_kinds[edge.kind].reader_operand};
}

Appearance appearance_of_carried(const StepGraph& step, const StepGraph::Link& edge) {
  if (edge.source >= step.kernel_count) return appearance_of_held(step, edge.source);
  return {edge.source, step.edge_kinds[edge.kind].source_operand};
}

void append_in_order(std::vector<std::pair<Appearance, std::uint32_t>> items,
                     std::vector<std::uint32_t>& ids) {
  std::ranges::sort(items);
  for (const auto& item : items) ids.push_back(item.second);
}

}  // namespace

std::vector<NodeId> nodes_of_segment(const StepGraph& step, NodeId first, NodeId end) {
  // A graph without kernels still has its holders.
  const PackedList::Slice all = step.nodes_by_home.joined(first, std::max<NodeId>(end, 1));
  std::vector<NodeId> nodes;
  nodes.reserve(all.size());
  std::vector<std::pair<Appearance, NodeId>> holders;
  holders.reserve(all.size());
  for (const NodeId node : all) {
    if (node < step.kernel_count) {
      nodes.push_back(node);
    } else {
      holders.emplace_back(appearance_of_held(step, node), node);
    }
  }
  append_in_order(std::move(holders), nodes);
  return nodes;
}

std::vector<EdgeId> edges_into(const StepGraph& step, std::span<const NodeId> readers) {
  std::vector<std::pair<Appearance, EdgeId>> found;
  for (const NodeId reader : readers) {
    for (const EdgeId id : step.edges_by_reader[reader]) {
      found.emplace_back(appearance_of_carried(step, step.edges[id]), id);
    }
  }
  std::vector<EdgeId> edges;
  append_in_order(std::move(found), edges);
  return edges;
}

}  // namespace shardwright
