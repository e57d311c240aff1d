#include "api/request/instance.h"

#include <fmt/format.h>

#include "api/request/options.h"
#include "io/input.h"
#include "io/settings/cluster_file.h"
#include "mindspore/deployment.h"
#include "mindspore/options/remarks.h"

namespace shardwright {
namespace {

constexpr std::string_view kStepOptionNames =
    "--pin, --portable, --micro-batches, --recompute, --optimizer, --precision and "
    "--gradient-precision";

Mesh mesh_of(const ProblemOptions& options) {
  Mesh mesh = options.mesh ? Mesh::parse(*options.mesh) : Mesh();
  if (options.devices && options.mesh && options.devices != mesh.device_count()) {
    throw InputError("--devices and --mesh differ in their number of devices; give only one");
  }
  if (options.cost_model == CostModel::time) {
    const std::int64_t devices = options.devices.value_or(1);
    if (devices >= 1 && devices <= Mesh::kMostDevices) return mesh;
    throw InputError(fmt::format("--devices must be from 1 to {}", Mesh::kMostDevices));
  }
  return binary_mesh(options.devices.value_or(mesh.device_count()));
}

Deployment deployment_of(const ProblemOptions& options, const Communicator& ranks, int version) {
  Deployment deployment{mesh_of(options),
                        load_cluster(options.cluster.value_or("h100"), ranks, version),
                        options.phase.value_or(Phase::training), 0, options.cost_model};
  set_mindspore_options(deployment, defining_options(options));
  deployment.memory_limit = options.memory_limit_bytes.value_or(
      options.cost_model == CostModel::time
          ? deployment.cluster.memory_bytes
          : static_cast<Bytes>(option_values(deployment).memory_capacity_bytes));
  deployment.training = training_from(options.step);
  expect_valid_fusion(option_values(deployment));
  return deployment;
}

}  // namespace

Instance::Instance(const std::filesystem::path& input, ProblemOptions options,
                   const Communicator& ranks, int cost_model_version)
    : options_(std::move(options)) {
  model_.file_name = input.string();
  model_.dimensions = options_.dimensions;
  // What is quick to find wrong comes before the file, which may be large.
  Deployment deployment;
  ranks.fail_together([&] { deployment = deployment_of(options_, ranks, cost_model_version); });
  deployment.version = cost_model_version;
  ranks.fail_together([&] {
    naming_file(input, [&] {
      InputFile file(input, ranks);
      take(file, deployment);
    });
  });
  options_.mindspore = deployment.options;
}

void Instance::take(InputFile& file, const Deployment& deployment) {
  Input content = read_input(file, options_.dimensions);
  input_checksum_ = file.checksum();
  auto* graph = std::get_if<Graph>(&content);
  if (graph == nullptr) return take_problem(std::get<Problem>(std::move(content)));
  warnings_ = idle_option_warnings(options_.mindspore, deployment.cost_model);
  std::ranges::copy(graph->warnings(), std::back_inserter(warnings_));
  model_.graph = as_priced(std::move(*graph), deployment);
  deployment.cost_model == CostModel::time ? take_timed_model(deployment)
                                           : take_mindspore_model(deployment);
  options_.memory_limit_bytes = deployment.memory_limit;
  options_.phase = deployment.phase;
}

void Instance::take_timed_model(Deployment deployment) {
  if (!options_.mesh && !options_.devices) {
    throw InputError(
        "a model needs devices; give --devices 256, or a mesh as in --mesh data=32,model=8");
  }
  StepOptions& step = options_.step;
  const bool is_training = deployment.phase == Phase::training;
  if (!is_training && (step.recompute || step.optimizer || step.gradient_precision)) {
    warnings_.emplace_back(
        "--recompute, --optimizer and --gradient-precision have no effect on inference");
  }
  step.micro_batches = step.micro_batches.value_or(options_.mesh ? 1 : StepOptions::kAuto);
  step.recompute = is_training
                       ? step.recompute.value_or(is_very_large(*model_.graph) ? Recompute::never
                                                                              : Recompute::by_layer)
                       : Recompute::never;
  write_training(deployment.training, step);
  deployment.micro_batches = std::max<std::int64_t>(*step.micro_batches, 1);
  deployment.recompute = *step.recompute;
  deployment.pins = step.pins;
  deployment.is_portable = step.portable;
  if (!options_.mesh) deployment.mesh = Mesh({{"data", *options_.devices}});
  model_.deployment = deployment;
  model_.chooses_mesh = !options_.mesh;
  model_.chooses_micro_batches = step.micro_batches == StepOptions::kAuto;
  if (options_.mesh) {
    options_.mesh = deployment.mesh.to_string();
    options_.devices.reset();
  }
  options_.cluster = cluster_option(deployment.cluster, deployment.version);
}

void Instance::take_mindspore_model(const Deployment& deployment) {
  if (!options_.mesh && !options_.devices) {
    throw InputError("a model needs a number of devices; give one, as in --devices 8");
  }
  if (options_.step != StepOptions()) {
    throw InputError(
        fmt::format("{} need the time cost model; leave them out, and pin a strategy in graph JSON",
                    kStepOptionNames));
  }
  if (options_.mesh || options_.cluster) {
    warnings_.emplace_back(
        "the mindspore cost model knows no mesh axes and no cluster, only the number of devices");
  }
  model_.deployment = deployment;
  options_.mesh = options_.cluster = std::nullopt;
  options_.devices = deployment.mesh.device_count();
}

void Instance::take_problem(Problem problem) {
  if (options_.mesh || options_.cluster || options_.phase || options_.devices ||
      options_.cost_model != CostModel::time) {
    throw InputError(
        "a contest problem has its own costs; leave out --mesh, --devices, --cluster, --phase and "
        "--cost-model");
  }
  if (options_.step != StepOptions()) {
    throw InputError(
        fmt::format("a contest problem has its own costs; leave out {}", kStepOptionNames));
  }
  problem_ = std::move(problem);
  problem_.memory_limit = options_.memory_limit_bytes.value_or(problem_.memory_limit);
  warnings_ = idle_option_warnings(options_.mindspore, std::nullopt);
}

}  // namespace shardwright
