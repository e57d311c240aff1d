#include "cost/step/step_graph.h"

#include <algorithm>

namespace shardwright {

void StepGraph::NodeList::push_back(const Node& node) {
  kinds.push_back(node.kind);
  subjects.push_back(node.subject);
}

void StepGraph::LinkList::push_back(const Link& edge) {
  kinds.push_back(edge.kind);
  sources.push_back(edge.source);
  readers.push_back(edge.reader);
  tensors.push_back(edge.tensor);
  members.push_back(edge.read.reader);
  operands.push_back(edge.read.operand);
}

void StepGraph::PlaceList::push_back(std::optional<Place> place) {
  nodes.push_back(place ? place->node : PackedList::kAbsent);
  operands.push_back(place ? place->operand : 0);
}

void StepGraph::DemandList::push_back(const Demand& demand) {
  last_readers.push_back(demand.last_reader);
  ends.push_back(demand.end);
  gradient_begins.push_back(demand.gradient_begin.value_or(PackedList::kAbsent));
  are_within_layer.push_back(demand.is_within_layer ? 1 : 0);
  are_regathered.push_back(demand.is_regathered ? 1 : 0);
}

void StepGraph::DemandList::append(const DemandList& other) {
  last_readers.append(other.last_readers);
  ends.append(other.ends);
  gradient_begins.append(other.gradient_begins);
  are_within_layer.append(other.are_within_layer);
  are_regathered.append(other.are_regathered);
}

std::vector<std::int64_t> StepGraph::count_kinds() const {
  std::vector<std::int64_t> counts(node_kinds.size());
  for (const KindId kind : nodes.kinds) ++counts[kind];
  return counts;
}

std::uint32_t StepGraph::run_of(NodeId node, std::span<const NodeId> starts) const {
  return std::ranges::upper_bound(starts, home_of(node)) - starts.begin() - 1;
}

}  // namespace shardwright
