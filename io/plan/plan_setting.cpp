#include "io/plan/plan_setting.h"

#include <fmt/format.h>

#include <utility>
#include <vector>

#include "cost/pipeline_choice.h"
#include "io/settings/cluster_file.h"
#include "io/settings/option_forms.h"
#include "io/settings/problem_options.h"
#include "io/settings/stack_file.h"

namespace shardwright {
namespace {

// The mesh and the memory limit are fields of the plan itself, not of its options.
OptionRows plan_option_rows(ProblemOptions& options) {
  OptionRows rows = option_rows(options);
  std::erase_if(rows,
                [](const OptionRow& row) { return row.key == "mesh" || row.key == "memory"; });
  return rows;
}

int read_cost_model_version(const JsonField& options) {
  const std::optional<JsonField> version = options.find("cost_model_version");
  if (!version) return 1;
  if (version->integer() < 1 || version->integer() > kCostModelVersion) {
    version->reject(fmt::format("from 1 to {} for this version of Shardwright", kCostModelVersion));
  }
  return static_cast<int>(version->integer());
}

Mesh read_mesh_axes(const JsonField& list) {
  std::vector<Mesh::Axis> axes;
  for (const JsonField& axis : list.elements()) {
    axes.push_back({axis["name"].text(), axis["size"].integer()});
  }
  return Mesh(std::move(axes));
}

}  // namespace

void emit_setting(const ModelPlan& plan, FieldSink& sink) {
  const Deployment& deployment = plan.deployment;
  boost::json::array axes;
  for (const Mesh::Axis& axis : deployment.mesh.axes()) {
    axes.push_back({{"name", axis.name}, {"size", axis.size}});
  }
  sink.field("mesh", axes);
  ProblemOptions options = options_of(deployment);
  options.dimensions = plan.dimensions;
  boost::json::object stored{{"cost_model", name_of(deployment.cost_model)},
                             {"cost_model_version", deployment.version}};
  for (const auto& member : options_object(plan_option_rows(options))) stored.insert(member);
  // A plan holds its cluster's and its stack's numbers, never just their names.
  if (options.cluster) stored["cluster"] = cluster_object(deployment.cluster);
  if (options.step.stack) stored["stack"] = stack_object(deployment.stack);
  stored.emplace("set", boost::json::object());
  sink.field("options", stored);
  if (plan.is_given()) sink.field("given_recipe", boost::json::string(plan.given_recipe));
  if (plan.tied_count > 0) sink.field("tied", plan.tied_count);
}

Deployment read_deployment(const JsonField& document) {
  const JsonField stored = document["options"];
  const int version = read_cost_model_version(stored);
  ProblemOptions options;
  OptionRows rows = plan_option_rows(options);
  std::erase_if(rows,
                [](const OptionRow& row) { return row.key == "cluster" || row.key == "stack"; });
  read_options_object(stored, rows);
  // A request may leave these to a default or to the planner, but a plan must state them.
  stored["cost_model"];
  stored["phase"];
  if (options.step.micro_batches == StepOptions::kAuto) stored["micro_batches"].reject("1 or more");
  if (options.step.stages == StepOptions::kAuto) stored["stages"].reject("1 or more");
  expect_valid(options);
  options.memory_limit_bytes = document["memory_limit"].integer();
  if (options.cost_model == CostModel::mindspore) {
    options.devices = stored["devices"].integer();
    return deployment_of(options, mesh_of(options), Cluster(), Stack(), version);
  }
  const Stack stack = rules_of_version(version).has_stacks ? read_stack(stored["stack"]) : Stack();
  Deployment deployment = deployment_of(options, read_mesh_axes(document["mesh"]),
                                        read_cluster(stored["cluster"], version), stack, version);
  if (const PipelineChoice choice = pipeline_choice_from(options); choice.allows_stages()) {
    if (!choice.kind) stored["schedule"].reject("the name of a schedule");
    if (!choice.chunks) stored["chunks"].reject("1 or more");
    if (!deployment.rules().limits_overlap)
      stored["cost_model_version"].reject("2 or more for a plan with stages");
    deployment.pipeline = {choice.stages.value(), choice.kind.value(), choice.chunks.value()};
  }
  return deployment;
}

}  // namespace shardwright
