#include "io/plan/plan_fields.h"

#include <boost/json/value_from.hpp>

#include "io/plan/launch_fields.h"
#include "io/plan/pipeline_fields.h"
#include "mindspore/plan/accounts.h"

namespace shardwright {
namespace {

namespace json = boost::json;

// Objects that are made for every operator reserve this many members, so that they never regrow.
constexpr std::size_t kUsualMembers = 8;

using Storage = json::storage_ptr;

json::array array_of(const auto& entries, const auto& object_of, const Storage& storage = {}) {
  json::array array(storage);
  array.reserve(entries.size());
  for (const auto& entry : entries) array.push_back(object_of(entry));
  return array;
}

void emit_list(std::string_view key, const auto& entries, const auto& object_of, FieldSink& sink) {
  sink.list(key, entries.size(), [&](std::size_t chunk, const Storage& storage) {
    const ChunkRange range(chunk, entries.size());
    return array_of(std::span(entries).subspan(range.first, range.end - range.first), object_of,
                    storage);
  });
}

// Here `object_of` takes an entry, its index and the storage.
void emit_long_list(std::string_view key, const auto& entries, const auto& object_of,
                    FieldSink& sink) {
  sink.list(key, entries.size(), [&](std::size_t chunk, const Storage& storage) {
    std::size_t index = ChunkRange(chunk, entries.size()).first;
    return array_of(
        entries.chunk(chunk), [&](const auto& entry) { return object_of(entry, index++, storage); },
        storage);
  });
}

void add_list(std::string_view key, const auto& list, json::object& object) {
  object.emplace(key, json::value_from(list, object.storage()));
}

// An empty `partial_key` leaves that list out.
json::object tensor_object(const PlacedTensor& tensor, std::string_view name_key,
                           std::string_view partial_key, const Storage& storage) {
  json::object object(kUsualMembers, storage);
  object.emplace(name_key, tensor.name);
  add_list("shape", tensor.shape, object);
  if (tensor.view) add_list("view", *tensor.view, object);
  add_list("layout", tensor.layout, object);
  if (!partial_key.empty()) add_list(partial_key, tensor.partial, object);
  if (tensor.is_recomputed) object.emplace("recomputed", true);
  if (tensor.grid) {
    add_list("device_matrix", tensor.grid->device_matrix, object);
    add_list("tensor_map", tensor.grid->tensor_map, object);
  }
  return object;
}

json::object operator_object(const PlacedOperator& op, const Storage& storage) {
  const auto input_object = [&](const PlacedTensor& input) {
    return tensor_object(input, "tensor", input.partial.empty() ? "" : "partial", storage);
  };
  const auto output_object = [&](const PlacedTensor& output) {
    return tensor_object(output, "tensor", "partial", storage);
  };
  json::object object(kUsualMembers, storage);
  object.emplace("name", op.name);
  object.emplace("type", op.type);
  add_list("strategy", op.strategy, object);
  if (op.fused_into) object.emplace("fused_into", *op.fused_into);
  if (op.is_recomputed) object.emplace("recomputed", true);
  object.emplace("inputs", array_of(op.inputs, input_object, storage));
  object.emplace("outputs", array_of(op.outputs, output_object, storage));
  return object;
}

json::object shared_tensor_object(const PlacedTensor& tensor, std::size_t /*index*/,
                                  const Storage& storage) {
  return tensor_object(tensor, "name", "gradient_partial", storage);
}

json::object record_object(const mindspore::CostRecord& record) {
  json::object object(mindspore::kRecordFields.size());
  for (const auto& field : mindspore::kRecordFields) object[field.first] = record.*field.second;
  return object;
}

json::object parameter_object(const ModelPlan& plan, const PlacedTensor& weight, std::size_t index,
                              const Storage& storage) {
  json::object object = tensor_object(weight, "name", "optimizer_axes", storage);
  if (plan.fusion && plan.fusion->groups[index] != 0) {
    object["fusion_group"] = plan.fusion->groups[index];
  }
  if (const mindspore::Accounts* accounts = mindspore::accounts_of(plan)) {
    const auto shared = accounts->shared_parameters.find(weight.name);
    if (shared != accounts->shared_parameters.end()) {
      object["record"] = record_object(shared->second);
    }
  }
  return object;
}

json::object path_object(const ReshardingPath& path, const Mesh& mesh) {
  const auto step_object = [&](const PlannedStep& step) {
    return json::object{
        {"step", name_of(step.transfer.collective)},
        {"axes", json::value_from(mesh.names_of(step.transfer.axes))},
        {"layout", json::value_from(axis_names(step.result, path.view.size(), mesh))},
        {"partial", json::value_from(mesh.names_of(step.result.axes_of(Layout::kPartial)))},
        {"bytes", step.transfer.bytes},
        {"seconds", step.seconds}};
  };
  return {{"shape", json::value_from(path.view)},
          {"steps", array_of(path.value, step_object)},
          {"gradient_steps", array_of(path.gradient, step_object)}};
}

json::object redistribution_step_object(const RedistributionStep& step) {
  json::object object;
  object["step"] = name_of(step.kind);
  if (step.kind == RedistributionStep::Kind::permute) {
    object["from_dim"] = step.from_dimension;
    object["to_dim"] = step.to_dimension;
  } else {
    object["dim"] = std::max(step.from_dimension, step.to_dimension);
  }
  object["device_axis"] = step.device_axis;
  object["group"] = step.group;
  return object;
}

json::object grid_layout_object(const GridLayout& layout) {
  return {{"device_matrix", json::value_from(layout.device_matrix)},
          {"tensor_map", json::value_from(layout.tensor_map)},
          {"shape", json::value_from(layout.shape)}};
}

json::object redistribution_object(const mindspore::RedistributionPath& path) {
  const Redistribution& redistribution = path.redistribution;
  json::object object;
  object["steps"] = array_of(redistribution.steps, redistribution_step_object);
  if (!redistribution.steps.empty()) {
    object["source"] = grid_layout_object(redistribution.from);
    object["target"] = grid_layout_object(redistribution.to);
  }
  object["operators"] = json::value_from(operators_of(redistribution));
  object["record"] = record_object(path.record);
  return object;
}

void emit_edges(const ModelPlan& plan, FieldSink& sink) {
  const mindspore::Accounts* accounts = mindspore::accounts_of(plan);
  const json::array paths = accounts != nullptr
                                ? array_of(accounts->paths, redistribution_object)
                                : array_of(plan.traffic.paths, [&](const ReshardingPath& path) {
                                    return path_object(path, plan.deployment.mesh);
                                  });
  const auto edge_object = [&](const PlacedEdge& edge, std::size_t /*index*/,
                               const Storage& storage) {
    json::object object(kUsualMembers, storage);
    object["tensor"] = edge.tensor;
    if (edge.from) object["from"] = *edge.from;
    if (edge.to) {
      object["to"] = *edge.to;
      object["input"] = edge.input;
    }
    for (const auto& member : paths[edge.path].get_object()) object[member.key()] = member.value();
    return object;
  };
  emit_long_list("edges", plan.traffic.edges, edge_object, sink);
}

json::object throughput_object(const Throughput& throughput, const Breakdown& breakdown,
                               const Deployment& deployment) {
  json::object object;
  object["examples_per_second"] = per_second(throughput.examples, breakdown);
  if (throughput.tokens > 0) object["tokens_per_second"] = per_second(throughput.tokens, breakdown);
  object["model_flops_utilisation"] = flops_utilisation(breakdown, deployment);
  object["layers_recomputed"] = throughput.recomputed_layers;
  object["simulated_communication_seconds"] = throughput.communication_seconds;
  object["simulated_exposed_seconds"] = breakdown.communication_seconds;
  return object;
}

json::array whole_operators_array(std::span<const WholeOperators> types) {
  json::array array;
  for (const WholeOperators& whole : types) {
    array.push_back(json::object{{"type", whole.type},
                                 {"first", whole.first_name},
                                 {"count", whole.count},
                                 {"seconds", whole.seconds},
                                 {"has_rule", whole.has_rule}});
  }
  return array;
}

json::object training_run_object(const TrainingRunOptions& options, const TrainingRun& run) {
  json::object object{{"tokens", options.tokens.value()},
                      {"steps", run.steps},
                      {"days", run.days},
                      {"device_hours", run.device_hours}};
  if (!run.cost) return object;
  object["price"] = options.price.value();
  object["cost"] = *run.cost;
  return object;
}

json::object degrees_object(const AxisUses& uses, const Mesh& mesh) {
  json::object object;
  json::object axes;
  for (const auto& [name, member] : kAxisUseFields) {
    object[name] = mesh.size_of(uses.*member);
    axes[name] = json::value_from(mesh.names_of(uses.*member));
  }
  object["axes"] = std::move(axes);
  return object;
}

json::object weight_storage_object(const WeightStorage& group) {
  return {{"zero_stage", group.zero_stage()},
          {"weight_shards", group.weight_shards},
          {"optimizer_shards", group.optimizer_shards},
          {"parameter_share", group.parameter_share}};
}

json::object parallelism_object(const Parallelism& parallelism, const Mesh& mesh) {
  json::object object = degrees_object(parallelism.axes, mesh);
  object["zero_stage"] = parallelism.zero_stage();
  object["examples_per_device"] = parallelism.examples_per_device;
  if (parallelism.tokens_per_device > 0) {
    object["tokens_per_device"] = parallelism.tokens_per_device;
  }
  object["recomputable_layers"] = parallelism.layers;
  object["layers_recomputed"] = parallelism.recomputed_layers;
  object["flops_share"] = parallelism.flops_share;
  object["exceptions"] = array_of(parallelism.unlike_parts, [&](const UnlikePart& part) {
    json::object entry = degrees_object(part.axes, mesh);
    entry["flops_share"] = part.flops_share;
    entry["kernels"] = part.kernel_count;
    entry["largest_operator"] = part.largest_operator;
    return entry;
  });
  object["weights"] = array_of(parallelism.weights, weight_storage_object);
  return object;
}

json::object uniform_object(const UniformPlan& plan) {
  json::object object{{"name", plan.name},
                      {"mesh", plan.mesh},
                      {"replicate", plan.replicate},
                      {"shard", plan.shard},
                      {"tensor", plan.tensor},
                      {"context", plan.context},
                      {"expert", plan.expert},
                      {"micro_batches", plan.micro_batches},
                      {"weight_shards", plan.weight_shards},
                      {"sharded_optimizer", plan.shards_optimizer},
                      {"recompute", plan.recomputes},
                      {"even", plan.is_even},
                      {"cost", plan.breakdown.seconds()},
                      {"peak_memory", plan.breakdown.peak_memory()},
                      {"fits", plan.fits},
                      {"breakdown", breakdown_object(plan.breakdown)}};
  if (plan.pipeline.stages == 1) return object;
  object["stages"] = plan.pipeline.stages;
  object["schedule"] = name_of(plan.pipeline.kind);
  object["chunks"] = plan.pipeline.chunks;
  return object;
}

json::object configuration_object(const RankedConfiguration& configuration) {
  json::object object{{"mesh", configuration.mesh},
                      {"micro_batches", configuration.micro_batches},
                      {"status", name_of(configuration.status)}};
  if (configuration.stages > 1) object["stages"] = configuration.stages;
  if (has_plan(configuration.status)) object["cost"] = configuration.cost;
  if (configuration.status != Status::infeasible) object["lower_bound"] = configuration.lower_bound;
  if (!configuration.refusal.empty()) object["refusal"] = configuration.refusal;
  return object;
}

json::object infeasibility_object(const InfeasibilityReport& infeasibility) {
  json::object object;
  object["least_memory"] = infeasibility.least_memory;
  if (infeasibility.proved_too_little > 0) {
    object["proved_too_little"] = infeasibility.proved_too_little;
  }
  object["memory"] = memory_object(infeasibility.memory);
  object["largest"] = array_of(infeasibility.largest, [](const Holder& holder) {
    return json::object{{"name", holder.name}, {"bytes", holder.bytes}};
  });
  object["pins"] = json::value_from(infeasibility.pins);
  return object;
}

json::object frontier_object(const FrontierPoint& point) {
  return {
      {"peak_memory", point.peak_memory}, {"cost", point.cost}, {"lower_bound", point.lower_bound}};
}

json::object stretch_object(const StepProfile::Stretch& stretch) {
  json::object object;
  object["first_operator"] = stretch.first_operator;
  if (stretch.layer) object["layer"] = *stretch.layer;
  object["compute_seconds"] = stretch.compute_seconds;
  object["communication_seconds"] = stretch.communication_seconds;
  return object;
}

void emit_profile(const StepProfile& profile, FieldSink& sink) {
  sink.field("seconds_by_collective", collectives_object(profile.seconds_by_collective));
  emit_list("seconds_by_layer", profile.stretches, stretch_object, sink);
  json::object memory;
  for (std::size_t kind = 0; kind < kMemoryKindCount; ++kind) {
    memory[name_of(static_cast<MemoryKind>(kind))] =
        array_of(profile.memory, [&](const MemoryByKind& moment) { return moment[kind]; });
  }
  sink.field("memory_over_step", memory);
}

json::object fusion_object(const Fusion& fusion) {
  json::object object{{"algorithm", fusion.algorithm}, {"groups", fusion.group_count()}};
  if (!fusion.exposure) return object;
  object["exposed_seconds"] = fusion.exposure->fused;
  object["exposed_seconds_unfused"] = fusion.exposure->unfused;
  object["exposed_seconds_in_25mib_buckets"] = fusion.exposure->bucketed;
  return object;
}

}  // namespace

json::object memory_object(const MemoryByKind& memory) {
  json::object object;
  for (std::size_t i = 0; i < memory.size(); ++i) {
    object[name_of(static_cast<MemoryKind>(i))] = memory[i];
  }
  return object;
}

// The first kind of collective, a local step, sends nothing and is left out.
json::object collectives_object(const std::array<double, kCollectiveCount>& amounts) {
  json::object object;
  for (std::size_t i = 1; i < kCollectiveCount; ++i) {
    object[name_of(static_cast<Collective>(i))] = amounts[i];
  }
  return object;
}

json::object breakdown_object(const Breakdown& breakdown) {
  json::object object{{"compute_seconds", breakdown.compute_seconds},
                      {"communication_seconds", breakdown.communication_seconds},
                      {"model_flops", breakdown.model_flops},
                      {"bytes_sent", collectives_object(breakdown.bytes_sent)},
                      {"memory", memory_object(breakdown.memory)}};
  if (breakdown.bubble_seconds > 0) object["bubble_seconds"] = breakdown.bubble_seconds;
  return object;
}

void emit_alternatives(const ModelPlan& plan, FieldSink& sink) {
  if (plan.launch) sink.field("launch", launch_object(*plan.launch));
  if (plan.least_devices) sink.field("least_devices", *plan.least_devices);
  if (plan.infeasibility) sink.field("shortfall", infeasibility_object(*plan.infeasibility));
  if (plan.recipe) sink.field("recipe", uniform_object(*plan.recipe));
  if (!plan.baselines.empty()) emit_list("baselines", plan.baselines, uniform_object, sink);
  if (!plan.frontier.empty()) emit_list("frontier", plan.frontier, frontier_object, sink);
  if (!plan.coverage.empty()) sink.field("coverage", json::string(plan.coverage));
  if (!plan.configurations.empty()) {
    emit_list("meshes", plan.configurations, configuration_object, sink);
  }
}

void emit_choices(const ModelPlan& plan, FieldSink& sink) {
  const Sharding& sharding = plan.sharding;
  const mindspore::Accounts* accounts = mindspore::accounts_of(plan);
  if (plan.parallelism) {
    sink.field("parallelism", parallelism_object(*plan.parallelism, plan.deployment.mesh));
  }
  if (accounts != nullptr) sink.field("record", record_object(accounts->whole));
  if (plan.breakdown) sink.field("breakdown", breakdown_object(*plan.breakdown));
  if (plan.throughput) {
    sink.field("pace",
               throughput_object(*plan.throughput, plan.breakdown.value(), plan.deployment));
  }
  if (const std::optional<TrainingRun> run = plan.training_run()) {
    sink.field("training_run", training_run_object(plan.run_options, *run));
  }
  if (plan.pipeline) sink.field("pipeline", pipeline_object(*plan.pipeline, plan.deployment));
  if (!plan.whole_operators.empty()) {
    sink.field("whole_operators", whole_operators_array(plan.whole_operators));
  }
  if (plan.profile) emit_profile(*plan.profile, sink);
  if (plan.fusion) sink.field("fusion", fusion_object(*plan.fusion));
  const auto emit_operators = [&](std::string_view key, const auto& list, std::size_t first) {
    const auto object_of = [&](const PlacedOperator& op, std::size_t i, const Storage& storage) {
      json::object object = operator_object(op, storage);
      if (plan.pipeline) object["part"] = sharding.parts[first + i];
      if (accounts != nullptr) object["record"] = record_object(accounts->operators[first + i]);
      return object;
    };
    emit_long_list(key, list, object_of, sink);
  };
  emit_operators("operators", sharding.operators, 0);
  emit_operators("losses", sharding.losses, sharding.operators.size());
  emit_long_list("tensors", sharding.tensors, shared_tensor_object, sink);
  emit_long_list("parameters", sharding.parameters,
                 std::bind_front(parameter_object, std::cref(plan)), sink);
  emit_edges(plan, sink);
}

}  // namespace shardwright
