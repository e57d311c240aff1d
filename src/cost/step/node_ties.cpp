#include "cost/step/node_ties.h"

#include <map>
#include <set>
#include <utility>
#include <vector>

#include "cost/strategies/candidates.h"

namespace shardwright {
namespace {

// The layouts of a held tensor's pin, and the pins inside a kernel.
using NodePins = std::pair<std::vector<Layout>, std::vector<InnerPin>>;

NodePins pins_of(const NodeKind& kind) { return {kind.operands[0].pinned, kind.inner_pins}; }

NodeKind with_pins(NodeKind kind, const NodePins& pins) {
  kind.operands[0].pinned = pins.first;
  kind.inner_pins = pins.second;
  return kind;
}

// A held tensor goes with the operator that makes it, or else with the first that reads it.
TieSubject tie_subject_of(const Graph& graph, const Dataflow& dataflow, TensorId id) {
  if (graph.tensor(id).kind == TensorKind::result) {
    const OperatorId producer = graph.producer_of(id);
    const Operator& op = graph.operators()[producer];
    return {producer, static_cast<std::uint32_t>(op.inputs.size() + id - op.outputs[0] + 1)};
  }
  const Dataflow::Reads reads = dataflow.reads_of(id);
  return reads.empty() ? TieSubject() : TieSubject{reads[0].reader, reads[0].operand + 1};
}

std::vector<TieSubject> tie_subjects(const Analysis& analysis, const StepGraph& step) {
  Interner<NodeKind> signatures;
  std::vector<std::uint32_t> pinned;
  std::vector<std::uint32_t> unpinned;
  for (KindId kind = 0; kind < step.node_kinds.size(); ++kind) {
    const NodeKind signature = without_costs(step.node_kinds[kind]);
    pinned.push_back(signatures.intern(signature));
    unpinned.push_back(analysis.deployment.rules().pins_only_restrict
                           ? signatures.intern(with_pins(signature, {}))
                           : pinned.back());
  }
  std::vector<TieSubject> subjects;
  for (const StepGraph::Node& node : step.nodes) {
    const NodeKind& kind = step.node_kinds[node.kind];
    TieSubject& subject = subjects.emplace_back();
    if (kind.is_waypoint) continue;  // The model without the pin has no such node to tie.
    subject = kind.role == NodeRole::operation
                  ? TieSubject{node.subject}
                  : tie_subject_of(analysis.graph, analysis.dataflow, node.subject);
    subject.strategies = unpinned[node.kind];
    subject.pins = pinned[node.kind];
  }
  return subjects;
}

}  // namespace

Ties find_ties(const Analysis& analysis, const StepGraph& step, const StrategySwitches& switches) {
  if (!switches.ties_layers && !switches.ties_clones) return {};
  return {analysis.graph, tie_subjects(analysis, step), switches};
}

StepGraph with_pins_shared(const Analysis& analysis, StepGraph step) {
  const Deployment& deployment = analysis.deployment;
  if (deployment.pins.empty() || !deployment.rules().pins_only_restrict) return step;
  std::vector<TieSubject> subjects = tie_subjects(analysis, step);
  for (TieSubject& subject : subjects) subject.pins = 0;
  const std::vector<NodeId> groups = Ties(analysis.graph, subjects, deployment.switches).groups();

  std::map<NodeId, std::set<NodePins>> pins_by_group;
  for (NodeId node = 0; node < groups.size(); ++node) {
    NodePins pins = pins_of(step.kind_of(node));
    if (pins != NodePins()) pins_by_group[groups[node]].insert(std::move(pins));
  }
  PackedList node_kinds;
  for (NodeId node = 0; node < step.nodes.size(); ++node) {
    const auto entry = groups.empty() ? pins_by_group.end() : pins_by_group.find(groups[node]);
    node_kinds.push_back(
        entry == pins_by_group.end() || entry->second.size() > 1
            ? step.nodes[node].kind
            : step.node_kinds.intern(with_pins(step.kind_of(node), *entry->second.begin())));
  }
  PackedList edge_kinds;
  for (const StepGraph::Link& edge : step.edges) {
    EdgeKind kind = step.edge_kinds[edge.kind];
    kind.source = node_kinds[edge.source];
    kind.reader = node_kinds[edge.reader];
    edge_kinds.push_back(step.edge_kinds.intern(kind));
  }
  step.nodes.kinds = std::move(node_kinds);
  step.edges.kinds = std::move(edge_kinds);
  return step;
}

}  // namespace shardwright
