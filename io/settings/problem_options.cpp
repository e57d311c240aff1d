#include "io/settings/problem_options.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "cost/pipeline_choice.h"
#include "io/settings/cluster_file.h"
#include "io/settings/option_forms.h"
#include "io/settings/stack_file.h"
#include "mindspore/deployment.h"
#include "mindspore/options/remarks.h"
#include "shardwright/error.h"

namespace shardwright {

namespace {

void expect_options_suit_launcher(const ProblemOptions& options) {
  const StepOptions& step = options.step;
  for (const auto& [is_given, name] : {std::pair{options.mesh.has_value(), "--mesh"},
                                       {!step.pins.empty(), "--pin"},
                                       {step.portable, "--portable"},
                                       {step.shard_gradients, "--shard-gradients"}}) {
    if (!is_given) continue;
    throw InputError(fmt::format(
        "with --for, the launcher's degrees and ZeRO stage settle all layouts; leave out {}{}",
        name, options.devices ? "" : ", and give --devices"));
  }
}

}  // namespace

void expect_valid(ProblemOptions options) {
  expect_in_range(option_rows(options));
  if (options.devices == ProblemOptions::kFewestDevices) {
    if (options.mesh || options.cost_model != CostModel::time) {
      throw InputError("--devices fewest needs the time cost model, and no --mesh; leave that out");
    }
    options.devices = std::max<std::int64_t>(options.step.stages.value_or(1), 1);
  }
  if (options.cost_model != CostModel::time && options.step != StepOptions()) {
    throw InputError(
        fmt::format("only the time cost model takes {}; leave that out{}",
                    option_names(option_rows(options.step)),
                    options.step.pins.empty() ? "" : ", and pin a strategy in graph JSON"));
  }
  // These throw for what they cannot take.
  if (options.step.attention) index_of_choice("attention", "flash eager", *options.step.attention);
  if (launcher_of(options)) expect_options_suit_launcher(options);
  pipeline_choice_from(options);
  mesh_of(options);
  training_from(options.step);
  expect_valid_fusion(values_of(options.mindspore, options.cost_model));
}

Mesh mesh_of(const ProblemOptions& options) {
  Mesh mesh =
      options.mesh ? Mesh::parse(*options.mesh) : Mesh({{"data", options.devices.value_or(1)}});
  if (options.cost_model == CostModel::mindspore) return binary_mesh(mesh.device_count());
  return mesh;
}

std::optional<Launcher> launcher_of(const ProblemOptions& options) {
  const std::optional<std::string>& name = options.step.launcher;
  if (!name) return std::nullopt;
  if (const std::optional<Launcher> launcher = launcher_named(*name)) return launcher;
  throw InputError(
      fmt::format("--for must be megatron, torchtitan, deepspeed or maxtext, not '{}'", *name));
}

Stack stack_of(const ProblemOptions& options, int cost_model_version, const Communicator& ranks) {
  if (options.cost_model == CostModel::time && rules_of_version(cost_model_version).has_stacks) {
    const std::optional<Launcher> launcher = launcher_of(options);
    const std::string usual(launcher ? name_of(*launcher) : kDefaultStack);
    return load_stack(options.step.stack.value_or(usual), ranks);
  }
  if (options.step.stack || options.step.attention) {
    throw InputError(
        fmt::format("cost model version {} has no stacks; leave out --stack and --attention",
                    cost_model_version));
  }
  return {};
}

Deployment deployment_of(const ProblemOptions& options, Mesh mesh, Cluster cluster, Stack stack,
                         int cost_model_version) {
  const StepOptions& step = options.step;
  if (step.network_bits_per_second) {
    set_host_network_rate(static_cast<double>(*step.network_bits_per_second), cluster);
  }
  if (step.attention) stack.has_eager_attention = step.attention == "eager";
  Deployment deployment{std::move(mesh), std::move(cluster)};
  deployment.stack = std::move(stack);
  deployment.version = cost_model_version;
  deployment.cost_model = options.cost_model;
  deployment.phase = options.phase.value_or(Phase::training);
  set_mindspore_options(deployment, options.mindspore);
  deployment.memory_limit = options.memory_limit_bytes.value_or(
      options.cost_model == CostModel::time
          ? deployment.stack.tensor_limit_on(deployment.cluster.memory_bytes)
          : static_cast<Bytes>(option_values(deployment).memory_capacity_bytes));
  deployment.micro_batches = std::max<std::int64_t>(step.micro_batches.value_or(1), 1);
  deployment.recompute = step.recompute.value_or(Recompute::never);
  deployment.training = training_from(step);
  // A config.json states how its weights were saved, whereas launchers train in mixed precision.
  if (step.launcher && !step.precision) deployment.training.precision = kBfloat16;
  // Under fp16, the loss is scaled so that the gradients can stay in 16 bits.
  const std::optional<ElementType>& precision = deployment.training.precision;
  const bool is_fp16 = precision && precision->name == "float16";
  if (deployment.stack.has_fp32_gradients && !is_fp16)
    deployment.training.least_gradient_bytes = kFloat32.bytes;
  deployment.pins = step.pins;
  deployment.is_portable = step.portable;
  return deployment;
}

ProblemOptions options_of(const Deployment& deployment) {
  ProblemOptions options;
  options.cost_model = deployment.cost_model;
  options.phase = deployment.phase;
  options.mindspore = deployment.options;
  options.memory_limit_bytes = deployment.memory_limit;
  if (deployment.cost_model == CostModel::mindspore) {
    options.devices = deployment.mesh.device_count();
    return options;
  }
  options.mesh = deployment.mesh.to_string();
  options.cluster = cluster_option(deployment.cluster, deployment.version);
  StepOptions& step = options.step;
  step.micro_batches = deployment.micro_batches;
  step.recompute = deployment.recompute;
  write_training(deployment.training, step);
  if (deployment.rules().has_stacks) step.stack = stack_option(deployment.stack);
  step.pins = deployment.pins;
  step.portable = deployment.is_portable;
  if (const Pipeline& pipeline = deployment.pipeline; pipeline.stages > 1) {
    write_pipeline_choice({pipeline.stages, pipeline.kind, pipeline.chunks}, step);
  }
  return options;
}

}  // namespace shardwright
