#include "cost/time/time_model.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "cost/step/node_ties.h"
#include "shardwright/error.h"

namespace shardwright {

std::shared_ptr<const Graph> with_losses(Graph graph, Phase phase) {
  for (std::size_t i = 0; phase == Phase::training && i < graph.outputs().size(); ++i) {
    const Tensor output = graph.tensors()[graph.outputs()[i]];
    if (output.name.find("logits") == std::string::npos || !output.type.is_float ||
        output.shape.empty()) {
      continue;
    }
    const std::string name = output.name + ".loss";
    const Operator& loss =
        graph.add_operator(name, std::string(kCrossEntropy), {graph.outputs()[i]}, {name});
    graph.replace_output(i, loss.outputs.front());
  }
  return std::make_shared<const Graph>(std::move(graph));
}

TimeModel::TimeModel(std::shared_ptr<const Graph> graph, const Deployment& deployment)
    : deployment_(deployment),
      network_(deployment.mesh, deployment.cluster),
      graph_(std::move(graph)),
      analysis_(*graph_, deployment_),
      step_(with_pins_shared(analysis_, build_step_graph(analysis_))),
      ties_(find_ties(analysis_, step_, analysis_.options)),
      candidates_(step_.node_kinds.size()),
      edge_costs_(step_.edge_kinds.size()) {
  expect_countable_memory();
  for (KindId kind = 0; kind < step_.edge_kinds.size(); ++kind) {
    for (const TensorSize& size : sizes_carried_by(step_.edge_kinds[kind]))
      planners_.try_emplace(size);
  }
}

Ties TimeModel::ties_with_like_layers() const {
  StrategySwitches switches = analysis_.options;
  switches.ties_layers = true;
  return find_ties(analysis_, step_, switches);
}

const std::string& TimeModel::name_of(NodeId node) const {
  const std::uint32_t subject = step_.nodes[node].subject;
  return step_.kind_of(node).role == NodeRole::operation ? graph_->operators()[subject].name
                                                         : graph_->tensors()[subject].name;
}

bool TimeModel::trains_anything() const {
  return std::ranges::any_of(
      graph_->outputs(), [&](TensorId output) { return analysis_.dataflow.has_gradient(output); });
}

std::int64_t TimeModel::expert_count() const {
  std::int64_t count = 1;
  for (KindId kind = 0; kind < step_.node_kinds.size(); ++kind) {
    if (const auto& experts = step_.node_kinds[kind].experts)
      count = std::max(count, experts->count);
  }
  return count;
}

std::optional<std::string> TimeModel::infeasibility_reason() const {
  if (!analysis_.options.fully_uses_devices && !analysis_.options.aligns_slices)
    return std::nullopt;
  for (NodeId node = 0; node < step_.nodes.size(); ++node) {
    if (!step_.kind_of(node).is_matmul || !candidates_of(node).empty()) continue;
    const Operator& op = graph_->operators()[step_.nodes[node].subject];
    std::vector<std::string_view> causes;
    if (analysis_.options.fully_uses_devices) causes.emplace_back("fully_use_devices");
    if (analysis_.options.aligns_slices) causes.emplace_back("tensor_slice_align_enable");
    return fmt::format("operator '{}' ({}) has no strategy on this mesh; turn off {}", op.name,
                       op.type_name, fmt::join(causes, " or "));
  }
  return std::nullopt;
}

void TimeModel::expect_countable_memory() const {
  // No operand is held more often than this, counting gradients, optimizer state and buffers.
  constexpr int kMostCopies = 16;
  WideCost total = 0;
  for (NodeId node = 0; node < step_.nodes.size(); ++node) {
    for (const Operand& operand : step_.kind_of(node).operands) {
      total += WideCost{element_count(operand.view)} * operand.element_bytes * kMostCopies;
    }
  }
  if (total > kLargestMemory) {
    throw InputError("the model's tensors add up to more than 2^57 bytes; check its dimensions");
  }
}

const std::vector<Candidate>& TimeModel::candidates(KindId node_kind) const {
  return candidates_[node_kind].get(
      [&] { return list_candidates(step_.node_kinds[node_kind], network_, deployment_); });
}

const EdgeCosts& TimeModel::edge_costs(KindId edge_kind) const {
  return edge_costs_[edge_kind].get([&] { return costs_of_edge(step_.edge_kinds[edge_kind]); });
}

std::array<TimeModel::TensorSize, 2> TimeModel::sizes_carried_by(const EdgeKind& kind) const {
  const Operand& operand = step_.node_kinds[kind.source].operands[kind.source_operand];
  const int bytes = operand.element_bytes;
  return {{{operand.view, bytes},
           {operand.view, operand.is_weight ? deployment_.training.gradient_bytes(bytes) : bytes}}};
}

const ReshardingPlanner& TimeModel::planner_of(const TensorSize& size) const {
  return planners_.at(size).get([&] {
    return ReshardingPlanner(size.first, size.second, network_, deployment_.is_portable);
  });
}

EdgeCosts TimeModel::costs_of_edge(const EdgeKind& kind) const {
  const std::array<TensorSize, 2> sizes = sizes_carried_by(kind);
  return {kind,
          step_.node_kinds[kind.reader].operands[kind.reader_operand],
          deployment_,
          planner_of(sizes[0]),
          planner_of(sizes[1]),
          candidates(kind.source),
          candidates(kind.reader)};
}

}  // namespace shardwright
