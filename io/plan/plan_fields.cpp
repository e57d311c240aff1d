#include "io/plan/plan_fields.h"

#include "io/json/json_text.h"
#include "io/plan/plan_file.h"

namespace shardwright {
namespace {

// An empty `partial_key` leaves that list out.
JsonObject tensor_object(const PlacedTensor& tensor, std::string_view name_key,
                         std::string_view partial_key) {
  JsonObject object;
  object.add(name_key, tensor.name).add("shape", tensor.shape);
  if (tensor.view) object.add("view", *tensor.view);
  object.add("layout", tensor.layout);
  if (!partial_key.empty()) object.add(partial_key, tensor.partial);
  if (tensor.is_recomputed) object.add("recomputed", true);
  if (tensor.grid) {
    object.add("device_matrix", tensor.grid->device_matrix)
        .add("tensor_map", tensor.grid->tensor_map);
  }
  return object;
}

JsonObject operator_object(const PlacedOperator& op) {
  std::vector<JsonObject> inputs;
  for (const PlacedTensor& input : op.inputs) {
    inputs.push_back(tensor_object(input, "tensor", input.partial.empty() ? "" : "partial"));
  }
  std::vector<JsonObject> outputs;
  for (const PlacedTensor& output : op.outputs) {
    outputs.push_back(tensor_object(output, "tensor", "partial"));
  }
  JsonObject object;
  object.add("name", op.name).add("type", op.type).add("strategy", op.strategy);
  if (op.fused_into) object.add("fused_into", *op.fused_into);
  if (op.is_recomputed) object.add("recomputed", true);
  return object.add("inputs", inputs).add("outputs", outputs);
}

JsonObject record_object(const mindspore::CostRecord& record) {
  JsonObject object;
  for (const auto& field : mindspore::kRecordFields) object.add(field.first, record.*field.second);
  return object;
}

JsonObject parameter_object(const ModelPlan& plan, std::size_t index) {
  const PlacedTensor& weight = plan.sharding.parameters[index];
  JsonObject object = tensor_object(weight, "name", "optimizer_axes");
  if (plan.fusion && plan.fusion->groups[index] != 0) {
    object.add("fusion_group", plan.fusion->groups[index]);
  }
  if (const auto* records = std::get_if<Records>(&plan.account)) {
    const auto shared = records->shared_parameters.find(weight.name);
    if (shared != records->shared_parameters.end())
      object.add("record", record_object(shared->second));
  }
  return object;
}

JsonObject route_object(const ReshardingPath& route, const Mesh& mesh) {
  const auto step_objects = [&](const std::vector<PlannedStep>& steps) {
    std::vector<JsonObject> objects;
    for (const PlannedStep& step : steps) {
      JsonObject& object = objects.emplace_back();
      object.add("step", name_of(step.transfer.collective));
      object.add("axes", mesh.names_of(step.transfer.axes));
      object.add("layout", axis_names(step.result, route.view.size(), mesh));
      object.add("partial", mesh.names_of(step.result.axes_of(Layout::kPartial)));
      object.add("bytes", step.transfer.bytes).add("seconds", step.seconds);
    }
    return objects;
  };
  JsonObject object;
  object.add("shape", route.view).add("steps", step_objects(route.value));
  return object.add("gradient_steps", step_objects(route.gradient));
}

JsonObject step_object(const RedistributionStep& step) {
  JsonObject object;
  object.add("step", name_of(step.kind));
  if (step.kind == RedistributionStep::Kind::permute) {
    object.add("from_dim", step.from_dimension).add("to_dim", step.to_dimension);
  } else {
    object.add("dim", std::max(step.from_dimension, step.to_dimension));
  }
  return object.add("device_axis", step.device_axis).add("group", step.group);
}

JsonObject route_object(const RedistributionPath& route, const Mesh& /*mesh*/) {
  const auto layout_object = [](const GridLayout& layout) {
    JsonObject object;
    object.add("device_matrix", layout.device_matrix).add("tensor_map", layout.tensor_map);
    return object.add("shape", layout.shape);
  };
  const Redistribution& moves = route.redistribution;
  std::vector<JsonObject> steps;
  for (const RedistributionStep& step : moves.steps) steps.push_back(step_object(step));
  JsonObject object;
  object.add("steps", steps);
  if (!steps.empty()) {
    object.add("source", layout_object(moves.from)).add("target", layout_object(moves.to));
  }
  return object.add("operators", operators_of(moves)).add("record", record_object(route.record));
}

void emit_edges(const Traffic& traffic, const Mesh& mesh, FieldSink& sink) {
  std::vector<std::optional<JsonObject>> routes(traffic.routes.size());
  sink.list("edges", traffic.edges.size(), [&](std::size_t index) {
    const PlacedEdge& edge = traffic.edges[index];
    std::optional<JsonObject>& route = routes[edge.route];
    if (!route) {
      route = std::visit([&](const auto& one) { return route_object(one, mesh); },
                         traffic.routes[edge.route]);
    }
    JsonObject object;
    object.add("tensor", edge.tensor);
    if (edge.from) object.add("from", *edge.from);
    if (edge.to) object.add("to", *edge.to).add("input", edge.input);
    return object.add_all(*route).text();
  });
}

JsonObject object_of(const auto& map) {
  JsonObject object;
  for (const auto& entry : map) object.add(entry.first, entry.second);
  return object;
}

JsonObject memory_object(const MemoryByKind& memory) {
  JsonObject object;
  for (std::size_t i = 0; i < memory.size(); ++i)
    object.add(name_of(static_cast<MemoryKind>(i)), memory[i]);
  return object;
}

JsonObject collectives_object(const std::array<double, kCollectiveCount>& amounts) {
  JsonObject object;
  for (std::size_t i = 1; i < kCollectiveCount; ++i)
    object.add(name_of(static_cast<Collective>(i)), amounts[i]);
  return object;
}

JsonObject breakdown_object(const Breakdown& breakdown) {
  JsonObject object;
  object.add("compute_seconds", breakdown.compute_seconds);
  object.add("communication_seconds", breakdown.communication_seconds);
  object.add("model_flops", breakdown.model_flops);
  return object.add("bytes_sent", collectives_object(breakdown.bytes_sent))
      .add("memory", memory_object(breakdown.memory));
}

JsonObject throughput_object(const Throughput& throughput, const Breakdown& breakdown,
                             const Deployment& deployment) {
  JsonObject object;
  object.add("examples_per_second", per_second(throughput.examples, breakdown));
  if (throughput.tokens > 0)
    object.add("tokens_per_second", per_second(throughput.tokens, breakdown));
  object.add("model_flops_utilisation", flops_utilisation(breakdown, deployment));
  object.add("layers_recomputed", throughput.recomputed_layers);
  object.add("simulated_communication_seconds", throughput.communication_seconds);
  return object.add("simulated_exposed_seconds", throughput.exposed_seconds);
}

JsonObject uniform_object(const UniformPlan& plan) {
  JsonObject object;
  object.add("name", plan.name)
      .add("mesh", plan.mesh)
      .add("replicate", plan.replicate)
      .add("shard", plan.shard);
  object.add("tensor", plan.tensor).add("context", plan.context).add("expert", plan.expert);
  object.add("micro_batches", plan.micro_batches).add("weight_shards", plan.weight_shards);
  object.add("sharded_optimizer", plan.shards_optimizer)
      .add("recompute", plan.recomputes)
      .add("even", plan.is_even);
  object.add("cost", plan.breakdown.seconds()).add("peak_memory", plan.breakdown.peak_memory());
  return object.add("fits", plan.fits).add("breakdown", breakdown_object(plan.breakdown));
}

JsonObject configuration_object(const RankedConfiguration& setup) {
  JsonObject object;
  object.add("mesh", setup.mesh)
      .add("micro_batches", setup.micro_batches)
      .add("status", name_of(setup.status));
  if (has_plan(setup.status)) object.add("cost", setup.cost);
  if (setup.status != Status::infeasible) object.add("lower_bound", setup.lower_bound);
  return object;
}

JsonObject infeasibility_object(const InfeasibilityReport& infeasibility) {
  std::vector<JsonObject> largest;
  for (const Holder& one : infeasibility.largest)
    largest.push_back(JsonObject().add("name", one.name).add("bytes", one.bytes));
  JsonObject object;
  object.add("least_memory", infeasibility.least_memory);
  if (infeasibility.proved_too_little > 0)
    object.add("proved_too_little", infeasibility.proved_too_little);
  return object.add("memory", memory_object(infeasibility.memory))
      .add("largest", largest)
      .add("pins", infeasibility.pins);
}

JsonObject stretch_object(const StepProfile::Stretch& stretch) {
  JsonObject object;
  object.add("first_operator", stretch.first_operator);
  if (stretch.layer) object.add("layer", *stretch.layer);
  return object.add("compute_seconds", stretch.compute_seconds)
      .add("communication_seconds", stretch.communication_seconds);
}

void emit_profile(const StepProfile& profile, FieldSink& sink) {
  sink.field("seconds_by_collective", collectives_object(profile.seconds_by_collective).text());
  sink.list("seconds_by_layer", profile.stretches.size(),
            [&](std::size_t i) { return stretch_object(profile.stretches[i]).text(); });
  JsonObject memory;
  for (std::size_t kind = 0; kind < kMemoryKindCount; ++kind) {
    std::vector<Bytes> bytes;
    for (const MemoryByKind& moment : profile.memory) bytes.push_back(moment[kind]);
    memory.add(name_of(static_cast<MemoryKind>(kind)), bytes);
  }
  sink.field("memory_over_step", memory.text());
}

JsonObject fusion_object(const Fusion& fusion) {
  JsonObject object;
  object.add("algorithm", fusion.algorithm).add("groups", fusion.group_count());
  if (!fusion.exposure) return object;
  const Fusion::Exposure& exposed = *fusion.exposure;
  object.add("exposed_seconds", exposed.fused);
  object.add("exposed_seconds_unfused", exposed.unfused);
  return object.add("exposed_seconds_in_25mib_buckets", exposed.bucketed);
}

}  // namespace

void emit_alternatives(const ModelPlan& plan, FieldSink& sink) {
  if (plan.infeasibility) sink.field("shortfall", infeasibility_object(*plan.infeasibility).text());
  if (plan.recipe) sink.field("recipe", uniform_object(*plan.recipe).text());
  if (!plan.baselines.empty()) {
    sink.list("baselines", plan.baselines.size(),
              [&](std::size_t i) { return uniform_object(plan.baselines[i]).text(); });
  }
  if (!plan.frontier.empty()) {
    sink.list("frontier", plan.frontier.size(), [&](std::size_t i) {
      const FrontierPoint& point = plan.frontier[i];
      return JsonObject()
          .add("peak_memory", point.peak_memory)
          .add("cost", point.cost)
          .add("lower_bound", point.lower_bound)
          .text();
    });
  }
  if (!plan.setups.empty()) {
    sink.list("meshes", plan.setups.size(),
              [&](std::size_t i) { return configuration_object(plan.setups[i]).text(); });
  }
}

void emit_choices(const ModelPlan& plan, FieldSink& sink) {
  const Sharding& sharding = plan.sharding;
  const auto* records = std::get_if<Records>(&plan.account);
  if (records != nullptr) {
    sink.field("record", record_object(records->whole).text());
  } else {
    sink.field("breakdown", breakdown_object(std::get<Breakdown>(plan.account)).text());
  }
  if (plan.throughput)
    sink.field("pace", throughput_object(*plan.throughput, std::get<Breakdown>(plan.account),
                                         plan.deployment)
                           .text());
  if (plan.profile) emit_profile(*plan.profile, sink);
  if (plan.fusion) sink.field("fusion", fusion_object(*plan.fusion).text());
  sink.list("operators", sharding.operators.size(), [&](std::size_t i) {
    JsonObject object = operator_object(sharding.operators[i]);
    if (records != nullptr) object.add("record", record_object(records->operators[i]));
    return object.text();
  });
  sink.list("losses", sharding.losses.size(),
            [&](std::size_t i) { return operator_object(sharding.losses[i]).text(); });
  sink.list("tensors", sharding.tensors.size(), [&](std::size_t i) {
    return tensor_object(sharding.tensors[i], "name", "gradient_partial").text();
  });
  sink.list("parameters", sharding.parameters.size(),
            [&](std::size_t i) { return parameter_object(plan, i).text(); });
  emit_edges(plan.traffic, plan.deployment.mesh, sink);
}

}  // namespace shardwright
