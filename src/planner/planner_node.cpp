#include "planner/planner_node.h"

#include <algorithm>
#include <stdexcept>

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

void persist_dual(MemoryDual& dual, const Columns& columns) {
  columns.length("samples", dual.samples);
  for (MemoryDual::Sample& sample : dual.samples) {
    columns.number("cost_per_byte", sample.cost_per_byte);
    columns.number("bound", sample.bound);
    columns.number("cost", sample.cost);
    columns.number("bytes", sample.bytes);
  }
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
  columns.array("bytes_sent", plan.breakdown.bytes_sent);
  columns.array("memory", plan.breakdown.memory);
}

void persist_task(PlannerTask& task, const Columns& columns) {
  columns.number("solves_relaxation", task.solves_relaxation);
  columns.number("cost_per_byte", task.cost_per_byte);
  columns.number("prices_baselines", task.prices_baselines);
  columns.number("search_rounds", task.search_rounds);
  columns.number("cutoff", task.cutoff);
}

}  // namespace

// The inherited bound holds for exact times, whereas a cost is a sum of times rounded down. So a
// plan that is just as fast may cost a few units less.
Cost PlannerNode::lower_bound() const {
  constexpr double kRounding = 1e-4;
  if (static_cast<double>(cost_of(best)) < (1 - kRounding) * static_cast<double>(inherited_bound)) {
    throw std::logic_error("more micro-batches gave a plan that had been ruled out");
  }
  return std::max(bound_of(best), std::min(inherited_bound, cost_of(best)));
}

bool PlannerNode::is_bounded() const {
  return !dual.samples.empty() || rounds_searched > 0 || bound_of(best) > 0 ||
         has_plan(best.status);
}

void PlannerNode::persist(const Columns& columns) {
  persist_mesh(mesh, columns);
  columns.number("micro_batches", micro_batches);
  if (micro_batches < 1) throw InputError("it has a configuration without micro-batches");
  columns.number("is_usual", is_usual);
  columns.number("covers_multiples", covers_multiples);
  columns.number("has_branched", has_branched);
  columns.number("has_neighbours", has_neighbours);
  columns.number("inherited_bound", inherited_bound);
  persist_dual(dual, columns / "dual");
  columns.number("relaxations_solved", relaxations_solved);
  columns.number("rounds_searched", rounds_searched);
  columns.number("branched_to_gap", branched_to_gap);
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
