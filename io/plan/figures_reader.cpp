#include "io/plan/figures_reader.h"

#include <algorithm>

#include "cost/pipeline_choice.h"
#include "cost/step/blocks.h"
#include "io/plan/launch_fields.h"
#include "io/plan/plan_fields.h"

namespace shardwright {
namespace {

// Counts and sizes are kept so small that their sums cannot overflow.
std::int64_t read_count(const JsonField& field) {
  constexpr std::int64_t kMost = std::int64_t{1} << 60;
  if (field.integer() < 0 || field.integer() > kMost) field.reject("a number from 0 to 2^60");
  return field.integer();
}

double read_amount(const JsonField& field) {
  if (field.number() < 0) field.reject("a number of 0 or more");
  return field.number();
}

MemoryByKind read_memory_by_kind(const JsonField& field) {
  MemoryByKind memory{};
  for (std::size_t i = 0; i < memory.size(); ++i) {
    memory[i] = read_count(field[name_of(static_cast<MemoryKind>(i))]);
  }
  return memory;
}

// A number of stages or chunks, which is 1 if it is left out.
std::uint32_t read_count_of_parts(const JsonField& object, std::string_view key) {
  const std::optional<JsonField> field = object.find(key);
  if (field && field->positive_integer() > std::int64_t{kMostBlocks}) {
    field->reject(fmt::format("at most {}", kMostBlocks));
  }
  return field ? field->positive_integer() : 1;
}

Pipeline read_uniform_pipeline(const JsonField& field) {
  const std::uint32_t stages = read_count_of_parts(field, "stages");
  if (stages == 1) return {};
  const std::optional<ScheduleKind> kind = schedule_named(field["schedule"].text());
  if (!kind) field["schedule"].reject("the name of a schedule");
  return {stages, kind.value(), read_count_of_parts(field, "chunks")};
}

UniformPlan read_uniform_plan(const JsonField& field) {
  return {.name = field["name"].text(),
          .mesh = field["mesh"].text(),
          .replicate = field["replicate"].positive_integer(),
          .shard = field["shard"].positive_integer(),
          .tensor = field["tensor"].positive_integer(),
          .context = field["context"].positive_integer(),
          .expert = field["expert"].positive_integer(),
          .micro_batches = field["micro_batches"].positive_integer(),
          .weight_shards = field["weight_shards"].positive_integer(),
          .shards_optimizer = field["sharded_optimizer"].flag(),
          .recomputes = field["recompute"].flag(),
          .is_even = field["even"].flag(),
          .breakdown = read_breakdown(field["breakdown"]),
          .fits = field["fits"].flag(),
          .pipeline = read_uniform_pipeline(field)};
}

RankedConfiguration read_configuration(const JsonField& field) {
  RankedConfiguration one{field["mesh"].text(), field["micro_batches"].positive_integer(),
                          read_status(field["status"])};
  one.stages = read_count_of_parts(field, "stages");
  if (has_plan(one.status)) one.cost = field["cost"].number();
  if (one.status != Status::infeasible) one.lower_bound = field["lower_bound"].number();
  if (const auto refusal = field.find("refusal")) one.refusal = refusal->text();
  return one;
}

FrontierPoint read_frontier_point(const JsonField& field) {
  return {field["peak_memory"].integer(), field["cost"].number(), field["lower_bound"].number()};
}

InfeasibilityReport read_infeasibility(const JsonField& field) {
  const std::optional<JsonField> too_little = field.find("proved_too_little");
  const auto read_holder = [](const JsonField& holder) {
    return Holder{holder["name"].text(), holder["bytes"].integer()};
  };
  return {field["least_memory"].integer(), too_little ? too_little->integer() : 0,
          read_memory_by_kind(field["memory"]), read_each(field["largest"], read_holder),
          field["pins"].texts()};
}

AxisUses read_axis_uses(const JsonField& field, const Mesh& mesh) {
  AxisUses uses;
  for (const auto& [key, member] : kAxisUseFields) {
    for (const JsonField& name : field[key].elements()) {
      const auto axis = std::ranges::find(mesh.axes(), name.text(), &Mesh::Axis::name);
      if (axis == mesh.axes().end()) name.reject("an axis of the mesh");
      uses.*member |= only(axis - mesh.axes().begin());
    }
  }
  return uses;
}

WeightStorage read_weight_storage(const JsonField& field) {
  return {field["weight_shards"].positive_integer(), field["optimizer_shards"].positive_integer(),
          read_amount(field["parameter_share"]),
          field.find("zero_stage") && field["zero_stage"].integer() == 2};
}

}  // namespace

Status read_status(const JsonField& field) {
  for (const Status status :
       {Status::optimal, Status::feasible, Status::infeasible, Status::unknown}) {
    if (field.text() == name_of(status)) return status;
  }
  field.reject("optimal, feasible, infeasible or unknown");
}

void read_alternatives(const JsonField& document, ModelPlan& plan) {
  if (const auto field = document.find("launch")) plan.launch = read_launch(*field);
  if (const auto field = document.find("least_devices"))
    plan.least_devices = field->positive_integer();
  if (const auto field = document.find("shortfall"))
    plan.infeasibility = read_infeasibility(*field);
  if (const auto field = document.find("recipe")) plan.recipe = read_uniform_plan(*field);
  if (const auto field = document.find("baselines")) {
    plan.baselines = read_each(*field, read_uniform_plan);
  }
  if (const auto field = document.find("frontier")) {
    plan.frontier = read_each(*field, read_frontier_point);
  }
  if (const auto field = document.find("coverage")) plan.coverage = field->text();
  if (const auto field = document.find("meshes")) {
    plan.configurations = read_each(*field, read_configuration);
  }
}

Breakdown read_breakdown(const JsonField& field) {
  Breakdown breakdown;
  if (const auto flops = field.find("model_flops")) breakdown.model_flops = read_amount(*flops);
  breakdown.compute_seconds = read_amount(field["compute_seconds"]);
  breakdown.communication_seconds = read_amount(field["communication_seconds"]);
  for (std::size_t i = 1; i < kCollectiveCount; ++i) {
    breakdown.bytes_sent[i] = read_amount(field["bytes_sent"][name_of(static_cast<Collective>(i))]);
  }
  if (const auto bubble = field.find("bubble_seconds"))
    breakdown.bubble_seconds = read_amount(*bubble);
  breakdown.memory = read_memory_by_kind(field["memory"]);
  return breakdown;
}

Parallelism read_parallelism(const JsonField& field, const Mesh& mesh) {
  const auto read_part = [&](const JsonField& part) {
    return UnlikePart{read_axis_uses(part["axes"], mesh), read_amount(part["flops_share"]),
                      part["kernels"].positive_integer(), part["largest_operator"].text()};
  };
  const std::optional<JsonField> tokens = field.find("tokens_per_device");
  return {.axes = read_axis_uses(field["axes"], mesh),
          .flops_share = read_amount(field["flops_share"]),
          .unlike_parts = read_each(field["exceptions"], read_part),
          .weights = read_each(field["weights"], read_weight_storage),
          .examples_per_device = read_count(field["examples_per_device"]),
          .tokens_per_device = tokens ? read_count(*tokens) : 0,
          .layers = read_count(field["recomputable_layers"]),
          .recomputed_layers = read_count(field["layers_recomputed"])};
}

}  // namespace shardwright
