#include "planner/planner_node.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "planner/real_cost.h"
#include "planner/solutions.h"

namespace shardwright {
namespace {

class BufferWriter final : public Archive {
 public:
  Buffer buffer;

 private:
  void transfer_bytes(const std::string& /*column*/, NumberType /*type*/,
                      std::span<std::byte> bytes) override {
    std::ranges::copy(bytes, extend(buffer, bytes.size()));
  }
};

class BufferReader final : public Archive {
 public:
  explicit BufferReader(std::span<const std::byte> bytes) : rest(bytes) {}
  bool is_loading() const override { return true; }

  std::span<const std::byte> rest;

 private:
  void transfer_bytes(const std::string& /*column*/, NumberType /*type*/,
                      std::span<std::byte> bytes) override {
    std::ranges::copy(rest.first(bytes.size()), bytes.begin());
    rest = rest.subspan(bytes.size());
  }
};

void persist_mesh(Mesh& mesh, const Columns& columns) {
  std::vector<Mesh::Axis> axes = mesh.axes();
  columns.length("axes", axes);
  for (Mesh::Axis& axis : axes) {
    columns.text("axis_name", axis.name);
    columns.number("axis_size", axis.size);
  }
  if (axes != mesh.axes()) mesh = Mesh(std::move(axes));
}

void persist_solution(Solution& solution, const Columns& columns) {
  columns.number("status", solution.status);
  if (solution.status > Status::unknown) throw InputError("it has a status that does not exist");
  columns.number("cost", solution.cost);
  columns.number("lower_bound", solution.lower_bound);
  columns.text("reason", solution.reason);
  columns.length("strategies", solution.strategies);
  columns.array("strategies", solution.strategies);
}

void persist_prices(Prices& prices, const Columns& columns) {
  for (const auto& [name, field] : {std::pair{"passes", &Prices::passes},
                                    {"forward_traffic_share", &Prices::forward_traffic_share},
                                    {"backward_traffic_share", &Prices::backward_traffic_share},
                                    {"update", &Prices::update},
                                    {"window_traffic", &Prices::window_traffic},
                                    {"window_micro_batches", &Prices::window_micro_batches},
                                    {"seconds_per_byte", &Prices::seconds_per_byte},
                                    {"in_flight", &Prices::in_flight}}) {
    columns.number(name, prices.*field);
    if (!std::isfinite(prices.*field) || prices.*field < 0)
      throw InputError("it has a price that is out of range");
  }
}

void persist_count_of_parts(const std::string& name, std::uint32_t& count, const Columns& columns) {
  columns.number(name, count);
  if (count < 1 || count > kMostBlocks)
    throw InputError("its number of " + name + " is out of range");
}

void persist_schedule(ScheduleKind& kind, std::uint32_t& chunks, const Columns& columns) {
  columns.number("schedule", kind);
  if (kind > ScheduleKind::zb_2p) throw InputError("it has a schedule that does not exist");
  persist_count_of_parts("chunks", chunks, columns);
}

void persist_pipeline(Pipeline& pipeline, const Columns& columns) {
  persist_count_of_parts("stages", pipeline.stages, columns);
  persist_schedule(pipeline.kind, pipeline.chunks, columns);
  columns.length("first_blocks", pipeline.first_blocks);
  columns.array("first_blocks", pipeline.first_blocks);
}

void persist_baseline(UniformPlan& plan, const Columns& columns) {
  columns.text("name", plan.name);
  columns.text("mesh", plan.mesh);
  columns.number("replicate", plan.replicate);
  columns.number("shard", plan.shard);
  columns.number("tensor", plan.tensor);
  columns.number("context", plan.context);
  columns.number("expert", plan.expert);
  columns.number("micro_batches", plan.micro_batches);
  columns.number("weight_shards", plan.weight_shards);
  columns.number("sharded_optimizer", plan.shards_optimizer);
  columns.number("recompute", plan.recomputes);
  columns.number("even", plan.is_even);
  columns.number("fits", plan.fits);
  columns.number("model_flops", plan.breakdown.model_flops);
  columns.number("compute_seconds", plan.breakdown.compute_seconds);
  columns.number("communication_seconds", plan.breakdown.communication_seconds);
  columns.number("bubble_seconds", plan.breakdown.bubble_seconds);
  persist_pipeline(plan.pipeline, columns / "pipeline");
  columns.array("bytes_sent", plan.breakdown.bytes_sent);
  columns.array("memory", plan.breakdown.memory);
}

void persist_task(PlannerTask& task, const Columns& columns) {
  columns.number("kind", task.kind);
  if (task.kind > PlannerTask::Kind::search) throw InputError("it has a task that does not exist");
  columns.number("rounds", task.rounds);
  columns.number("cutoff", task.cutoff);
  columns.number("plan_to_beat", task.plan_to_beat);
}

}  // namespace

// The inherited bound holds for exact times, whereas a cost is a sum of times rounded down. So a
// plan that is just as fast may cost a few units less.
Cost PlannerNode::lower_bound() const {
  constexpr Cost kRounding = 10'000'000;
  if (cost_of(best) < inherited_bound - kRounding) {
    throw std::logic_error("more micro-batches gave a plan that had been ruled out");
  }
  return std::max(bound_of(best), std::min(inherited_bound, cost_of(best)));
}

bool PlannerNode::is_bounded() const {
  return bounded_to > 0 || rounds_searched > 0 || bound_of(best) > 0 || has_plan(best.status);
}

Objective PlannerNode::objective() const {
  if (stages > 1 || prices.empty()) return {};
  const Prices& last = prices.back();
  const bool is_plain =
      last.forward_traffic_share + last.backward_traffic_share + last.window_traffic == 0;
  return is_plain ? Objective() : Objective{last.weights()};
}

void PlannerNode::learn(const TimeModel& model, Solution found, const Communicator& ranks) {
  const Cost before = cost_of(best);
  best = with_finding(model, std::move(best), std::move(found), ranks);
  if (cost_of(best) < before) pipeline = model.deployment().pipeline;
}

void PlannerNode::persist(const Columns& columns) {
  persist_mesh(mesh, columns);
  columns.number("micro_batches", micro_batches);
  if (micro_batches < 1) throw InputError("it has a configuration without micro-batches");
  persist_count_of_parts("stages", stages, columns);
  columns.number("is_usual", is_usual);
  columns.number("covers_multiples", covers_multiples);
  columns.number("has_branched", has_branched);
  columns.number("has_neighbours", has_neighbours);
  columns.number("inherited_bound", inherited_bound);
  columns.number("work_bound", work_bound);
  columns.number("bounded_to", bounded_to);
  columns.length("prices", prices);
  for (Prices& one : prices) persist_prices(one, columns / "prices");
  columns.length("prospects", prospects);
  for (Prospect& one : prospects) {
    persist_schedule(one.kind, one.chunks, columns / "prospects");
    (columns / "prospects").number("estimate", one.estimate);
  }
  columns.number("proof_cutoff", proof.cutoff);
  columns.number("proof_searched_count", proof.searched_count);
  columns.number("proof_least_bound", proof.least_bound);
  persist_pipeline(pipeline, columns / "pipeline");
  columns.number("rounds_searched", rounds_searched);
  columns.number("settled_to_gap", settled_to_gap);
  persist_solution(best, columns / "best");
  columns.number("least_peak", least_peak);
  columns.number("has_baselines", has_baselines);
  columns.length("baselines", baselines);
  for (UniformPlan& baseline : baselines) persist_baseline(baseline, columns / "baselines");
  columns.text("refusal", refusal);
  persist_task(task, columns / "task");
}

Buffer to_bytes(PlannerNode node) {
  BufferWriter writer;
  node.persist(Columns(writer, ""));
  pack(node.statistics, writer.buffer);
  return std::move(writer.buffer);
}

PlannerNode node_from_bytes(std::span<const std::byte> bytes) {
  PlannerNode node;
  BufferReader reader(bytes);
  node.persist(Columns(reader, ""));
  unpack(reader.rest, node.statistics);
  return node;
}

}  // namespace shardwright
