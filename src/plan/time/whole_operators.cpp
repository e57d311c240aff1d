#include "plan/time/whole_operators.h"

#include <algorithm>
#include <map>

#include "plan/time/accountant.h"

namespace shardwright {
namespace {

Operator operator_of(const TimeModel& model, NodeId kernel) {
  return model.graph().operators()[model.step().nodes[kernel].subject];
}

// One flag for each node. On a single device, only an operator without a rule counts.
std::vector<bool> find_whole_kernels(const TimeModel& model, std::span<const Strategy> strategies) {
  const StepGraph& step = model.step();
  const AxisSet axes = model.deployment().mesh.axes_above_one();
  const auto is_whole = [&](const Candidate& candidate) {
    return (axes & ~candidate.loops.axes_of(Layout::kCopies)) == 0;
  };
  std::vector<bool> flags(step.nodes.size());
  for (NodeId node = 0; node < step.kernel_count; ++node) {
    const NodeKind& kind = step.kind_of(node);
    if (operator_of(model, node).known_type().empty()) {
      flags[node] = true;
    } else if (axes != 0 && kind.work != Work::none && !kind.rule.factors.empty()) {
      flags[node] = is_whole(model.candidate_of(node, strategies[node])) &&
                    std::ranges::all_of(model.candidates_of(node), is_whole);
    }
  }
  return flags;
}

// The nodes that run, or hold something, while the plan is over the memory limit.
std::vector<bool> find_nodes_over_limit(const TimeModel& model,
                                        std::span<const Strategy> strategies) {
  const Accountant accountant(model, strategies, Communicator());
  std::vector<TimePoint> points_over;
  for (const auto& point : accountant.profile().points_over(model.deployment().memory_limit)) {
    points_over.push_back(point.time);
  }
  const auto is_over = [&](const auto& range) {
    return std::ranges::lower_bound(points_over, range.begin) !=
           std::ranges::lower_bound(points_over, range.end);
  };
  const StepGraph& step = model.step();
  std::vector<bool> flags(step.nodes.size());
  for (NodeId node = 0; node < flags.size(); ++node) {
    flags[node] = std::ranges::any_of(step.node_ranges[node], is_over);
  }
  for (EdgeId id = 0; id < step.edges.size(); ++id) {
    if (std::ranges::any_of(step.edge_ranges[id], is_over)) flags[step.edges[id].reader] = true;
  }
  return flags;
}

}  // namespace

std::vector<WholeOperators> describe_whole_operators(const TimeModel& model,
                                                     std::span<const Strategy> strategies,
                                                     double step_seconds) {
  constexpr double kLeastShare = 0.01;
  const StepGraph& step = model.step();
  const std::vector<bool> is_whole = find_whole_kernels(model, strategies);
  std::map<std::string_view, WholeOperators> by_type;
  for (NodeId node = 0; node < step.kernel_count; ++node) {
    if (!is_whole[node]) continue;
    const Operator& op = operator_of(model, node);
    WholeOperators& entry = by_type[op.type_name];
    if (entry.count == 0)
      entry = {std::string(op.type_name), model.name_of(node), 0, 0, !op.known_type().empty()};
    ++entry.count;
    entry.seconds += model.candidate_of(node, strategies[node]).compute_seconds;
  }
  for (const StepGraph::Link& edge : step.edges) {
    if (!is_whole[edge.reader] && !is_whole[edge.source]) continue;
    const Operator& op = operator_of(model, is_whole[edge.reader] ? edge.reader : edge.source);
    by_type[op.type_name].seconds +=
        model.edge_costs(edge.kind).at(strategies[edge.source], strategies[edge.reader]).seconds;
  }
  std::vector<WholeOperators> listed;
  for (auto& [type, entry] : by_type) {
    entry.seconds /= model.deployment().pipeline.stages;
    if (!entry.has_rule || entry.seconds >= kLeastShare * step_seconds) listed.push_back(entry);
  }
  std::ranges::stable_sort(listed, std::greater{}, &WholeOperators::seconds);
  return listed;
}

std::optional<Holder> largest_whole_operator_over_limit(const TimeModel& model,
                                                        std::span<const Strategy> strategies) {
  if (model.deployment().mesh.device_count() == 1) return std::nullopt;
  const StepGraph& step = model.step();
  const std::vector<bool> is_over = find_nodes_over_limit(model, strategies);
  const std::vector<bool> is_whole = find_whole_kernels(model, strategies);
  std::optional<Holder> largest;
  for (NodeId node = 0; node < step.kernel_count; ++node) {
    if (!is_whole[node] || !is_over[node]) continue;
    Bytes bytes = 0;
    for (const Port& port : model.candidate_of(node, strategies[node]).ports) bytes += port.bytes;
    if (!largest || bytes > largest->bytes) largest = Holder{model.name_of(node), bytes};
  }
  return largest;
}

}  // namespace shardwright
