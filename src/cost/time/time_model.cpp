#include "cost/time/time_model.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "cost/step/build_step_graph.h"
#include "cost/step/lifetimes.h"
#include "cost/step/node_ties.h"
#include "cost/step/staging.h"
#include "cost/time/roofline.h"
#include "schedule/simulation.h"
#include "shardwright/error.h"

namespace shardwright {
namespace {

// The scores of eager attention can be far larger than any operand.
Bytes most_bytes_of_scores(const NodeKind& kind, const Deployment& deployment) {
  if (!KernelRates(deployment).is_eager_attention(kind)) return 0;
  const double bytes =
      kind.arithmetic.element_bytes * iterations_of(loops_of_scores(kind), whole_extents(kind));
  return static_cast<Bytes>(std::min(bytes, static_cast<double>(kLargestMemory)));
}

}  // namespace

std::shared_ptr<const Graph> with_losses(Graph graph, Phase phase) {
  for (std::size_t i = 0; phase == Phase::training && i < graph.outputs().size(); ++i) {
    const NamedTensor output = graph.named_tensor(graph.outputs()[i]);
    if (output.name.find("logits") == std::string::npos || !output.type.is_float ||
        output.shape.empty()) {
      continue;
    }
    const std::string name = output.name + ".loss";
    const Operator& loss = graph.add_operator(name, kCrossEntropy, {graph.outputs()[i]}, {name});
    graph.replace_output(i, loss.outputs.front());
  }
  return std::make_shared<const Graph>(std::move(graph));
}

TimeModel::Outline::Outline(std::shared_ptr<const Graph> model, Deployment setting,
                            const Team& team)
    : deployment(std::move(setting)),
      graph(std::move(model)),
      analysis(*graph, deployment, team),
      step(with_pins_shared(analysis, build_step_graph(analysis, team))),
      ties(find_ties(analysis, step, analysis.options)) {
  add_live_ranges(analysis, step);
}

TimeModel::Uncut::Uncut(std::shared_ptr<const Outline> step, const Deployment& deployment)
    : outline(std::move(step)),
      network(deployment.mesh, deployment.cluster, deployment.pipeline.stages),
      candidates(outline->step.node_kinds.size(),
                 [this, deployment](KindId kind) {
                   return list_candidates(outline->step.node_kinds[kind], network, deployment);
                 }),
      edge_costs(outline->step.edge_kinds.size()) {}

TimeModel::TimeModel(std::shared_ptr<const Graph> graph, const Deployment& deployment,
                     const Team& team)
    : deployment_(deployment),
      uncut_(std::make_shared<Uncut>(std::make_shared<Outline>(std::move(graph), deployment, team),
                                     deployment)) {
  expect_countable_memory();
  add_planners();
  cut();
}

TimeModel::TimeModel(const TimeModel& model, const Deployment& deployment)
    : deployment_(deployment), uncut_(std::make_shared<Uncut>(model.uncut_->outline, deployment)) {
  add_planners();
  cut();
}

TimeModel::TimeModel(const TimeModel& model, Pipeline pipeline)
    : deployment_(model.deployment_), uncut_(model.uncut_) {
  deployment_.pipeline = std::move(pipeline);
  cut();
}

void TimeModel::add_planners() {
  for (KindId kind = 0; kind < step().edge_kinds.size(); ++kind) {
    for (const TensorSize& size : sizes_carried_by(step().edge_kinds[kind])) {
      uncut_->planners.try_emplace(size);
      uncut_->layout_graphs.try_emplace(layout_graph_key_of(size));
    }
  }
}

void TimeModel::cut() {
  if (!deployment_.pipeline.is_cut()) return;
  const std::vector<std::uint32_t>& firsts = deployment_.pipeline.first_blocks;
  const Schedule schedule = deployment_.schedule();
  const bool rises = std::ranges::adjacent_find(firsts, std::greater_equal{}) == firsts.end();
  if (!rises || firsts.size() != schedule.part_count() || firsts.front() != 0 ||
      firsts.back() + std::size_t{1} >= analysis().block_starts().size() ||
      !schedule.is_defined() || !ScheduleSimulation::can_simulate(schedule)) {
    throw InputError("its pipeline does not suit the model");
  }
  staged_ = std::make_shared<const StepGraph>(
      cut_into_stages(uncut_->outline->step, analysis().block_starts(), deployment_));
}

Ties TimeModel::ties_with_like_layers() const {
  StrategySwitches switches = analysis().options;
  switches.ties_layers = true;
  return find_ties(analysis(), step(), switches);
}

std::string TimeModel::name_of(NodeId node) const {
  const std::uint32_t subject = step().nodes[node].subject;
  return node < step().kernel_count ? graph().name_of(graph().operators()[subject])
                                    : graph().name_of(subject);
}

bool TimeModel::trains_anything() const {
  return std::ranges::any_of(
      graph().outputs(), [&](TensorId output) { return analysis().dataflow.has_gradient(output); });
}

std::int64_t TimeModel::expert_count() const {
  std::int64_t count = 1;
  for (KindId kind = 0; kind < step().node_kinds.size(); ++kind) {
    if (const auto& experts = step().node_kinds[kind].experts)
      count = std::max(count, experts->count);
  }
  return count;
}

std::optional<std::string> TimeModel::infeasibility_reason() const {
  if (!analysis().options.fully_uses_devices && !analysis().options.aligns_slices)
    return std::nullopt;
  for (NodeId node = 0; node < step().nodes.size(); ++node) {
    if (!step().kind_of(node).is_matmul || strategy_count(step().nodes[node].kind) > 0) continue;
    const Operator& op = graph().operators()[step().nodes[node].subject];
    std::vector<std::string_view> causes;
    if (analysis().options.fully_uses_devices) causes.emplace_back("fully_use_devices");
    if (analysis().options.aligns_slices) causes.emplace_back("tensor_slice_align_enable");
    return fmt::format("operator '{}' ({}) has no strategy on this mesh; turn off {}",
                       name_of(node), op.type_name, fmt::join(causes, " or "));
  }
  return std::nullopt;
}

void TimeModel::expect_countable_memory() const {
  // No operand is held more often than this, counting gradients, optimizer state and buffers.
  constexpr int kMostCopies = 16;
  WideCost total = 0;
  const std::vector<std::int64_t> counts = step().count_kinds();
  for (KindId id = 0; id < counts.size(); ++id) {
    const NodeKind& kind = step().node_kinds[id];
    WideCost bytes = most_bytes_of_scores(kind, deployment_);
    for (const Operand& one : kind.operands) bytes += one.bytes_of(element_count(one.view));
    total += bytes * counts[id] * kMostCopies;
  }
  const std::int64_t in_flight = deployment_.pipeline.stages > 1 ? deployment_.micro_batches : 1;
  if (total > kLargestMemory / in_flight) {
    throw InputError("the model's tensors add up to more than 2^57 bytes; check its dimensions");
  }
}

const EdgeCosts& TimeModel::edge_costs(KindId edge_kind) const {
  return uncut_->edge_costs[edge_kind].get(
      [&] { return costs_of_edge(step().edge_kinds[edge_kind]); });
}

std::array<TimeModel::TensorSize, 2> TimeModel::sizes_carried_by(const EdgeKind& kind) const {
  const Operand& operand = step().node_kinds[kind.source].operands[kind.source_operand];
  const double bytes = operand.element_bytes;
  if (!operand.is_weight) return {{{operand.view, bytes}, {operand.view, bytes}}};
  const double bucket_bytes = deployment_.stack.bucket_bytes;
  return {{{operand.view, bytes, bucket_bytes},
           {operand.view, deployment_.training.gradient_bytes(bytes), bucket_bytes}}};
}

Shape TimeModel::layout_graph_key_of(const TensorSize& size) const {
  return LayoutGraph::key_of(size.view, deployment_.mesh, deployment_.is_portable);
}

const ReshardingPlanner& TimeModel::planner_of(const TensorSize& size) const {
  constexpr std::size_t kMostSizesWithAllPaths = 1000;
  return uncut_->planners.at(size).get([&] {
    const auto& graph = uncut_->layout_graphs.at(layout_graph_key_of(size)).get([&] {
      return layout_graph_of(size.view, deployment_.mesh, deployment_.is_portable);
    });
    return ReshardingPlanner(graph, size.view, size.element_bytes, network(), size.bucket_bytes,
                             uncut_->planners.size() <= kMostSizesWithAllPaths
                                 ? ReshardingPlanner::Keeps::all_paths
                                 : ReshardingPlanner::Keeps::paths_asked_for);
  });
}

EdgeCosts TimeModel::costs_of_edge(const EdgeKind& kind) const {
  const std::array<TensorSize, 2> sizes = sizes_carried_by(kind);
  return {kind,
          uncut_->outline->step.node_kinds[kind.reader].operands[kind.reader_operand],
          deployment_,
          planner_of(sizes[0]),
          planner_of(sizes[1]),
          candidates(kind.source),
          candidates(kind.reader)};
}

}  // namespace shardwright
