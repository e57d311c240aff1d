#include "io/plan/plan_setting.h"

#include <fmt/format.h>

#include <boost/json/value_from.hpp>

#include "io/settings/cluster_file.h"
#include "io/settings/options_reader.h"
#include "io/settings/step_options.h"
#include "mindspore/deployment.h"
#include "mindspore/options/remarks.h"

namespace shardwright {

void emit_setting(const ModelPlan& plan, FieldSink& sink) {
  const Deployment& deployment = plan.deployment;
  boost::json::array axes;
  for (const Mesh::Axis& axis : deployment.mesh.axes()) {
    axes.push_back({{"name", axis.name}, {"size", axis.size}});
  }
  sink.field("mesh", axes);
  boost::json::object options;
  options["cost_model"] = name_of(deployment.cost_model);
  options["cost_model_version"] = deployment.version;
  options["phase"] = name_of(deployment.phase);
  options["dimensions"] = boost::json::value_from(plan.dimensions);
  if (deployment.cost_model == CostModel::time) {
    options["cluster"] = cluster_object(deployment.cluster);
    StepOptions step{deployment.micro_batches, deployment.recompute,  {}, {}, {},
                     deployment.pins,          deployment.is_portable};
    write_training(deployment.training, step);
    for (const auto& member : step_options_object(step)) options.insert(member);
  } else {
    options["devices"] = deployment.mesh.device_count();
  }
  boost::json::object& set = options["set"].emplace_object();
  for (const auto& given : deployment.options.given()) {
    std::visit([&](auto value) { set[given.first] = value; }, given.second);
  }
  sink.field("options", options);
  if (plan.tied_count > 0) sink.field("tied", plan.tied_count);
}

Deployment read_deployment(const JsonField& document) {
  const JsonField options = document["options"];
  const std::string model = options["cost_model"].text();
  if (model != "time" && model != "mindspore") options["cost_model"].reject("time or mindspore");
  const auto version = options.find("cost_model_version");
  if (version && (version->integer() < 1 || version->integer() > kCostModelVersion)) {
    version->reject(fmt::format("from 1 to {} for this version of Shardwright", kCostModelVersion));
  }
  const std::string phase = options["phase"].text();
  if (phase != "training" && phase != "inference") options["phase"].reject("training or inference");
  Deployment deployment;
  deployment.version = version ? static_cast<int>(version->integer()) : 1;
  deployment.phase = phase == "training" ? Phase::training : Phase::inference;
  deployment.memory_limit = document["memory_limit"].integer();
  if (model == "mindspore") {
    deployment.cost_model = CostModel::mindspore;
    deployment.mesh = binary_mesh(options["devices"].integer());
  } else {
    std::vector<Mesh::Axis> axes;
    for (const JsonField& axis : document["mesh"].elements()) {
      axes.push_back({axis["name"].text(), axis["size"].integer()});
    }
    deployment.mesh = Mesh(std::move(axes));
    deployment.cluster = read_cluster(options["cluster"], deployment.version);
    const StepOptions step = read_step_options(options);
    if (step.micro_batches == StepOptions::kAuto) options["micro_batches"].reject("1 or more");
    deployment.micro_batches = step.micro_batches.value_or(1);
    deployment.recompute = step.recompute.value_or(Recompute::never);
    deployment.training = training_from(step);
    deployment.pins = step.pins;
    deployment.is_portable = step.portable;
  }
  const auto set = options.find("set");
  set_mindspore_options(deployment, set ? read_options(*set) : MindSporeOptions());
  expect_valid_fusion(option_values(deployment));
  return deployment;
}

}  // namespace shardwright
