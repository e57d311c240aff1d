#include "api/request/instance.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "api/request/aliases.h"
#include "api/request/size_check.h"
#include "io/input.h"
#include "io/settings/cluster_file.h"
#include "io/settings/option_forms.h"
#include "io/settings/problem_options.h"
#include "mindspore/options/remarks.h"
#include "model/tuning/quantised_weights.h"

namespace shardwright {
namespace {

std::optional<std::string> pipeline_axis_warning(const Mesh& mesh) {
  const auto axis = std::ranges::find_if(mesh.axes(), is_named_like_pipeline);
  if (axis == mesh.axes().end()) return std::nullopt;
  return fmt::format(
      "the mesh axis '{}' makes no pipeline, and is used like any other axis; for a pipeline, "
      "leave "
      "it out and give --stages {}",
      axis->name, axis->size);
}

}  // namespace

Instance::Instance(const std::filesystem::path& input, ProblemOptions options,
                   const Communicator& ranks, int cost_model_version)
    : options_(std::move(options)) {
  if (options_.devices == ProblemOptions::kFewestDevices) {
    throw InputError("only solve takes --devices fewest; give a number");
  }
  model_.file_name = input.string();
  model_.dimensions = options_.dimensions;
  const MindSporeOptions as_given = with_aliases(options_);
  options_.mindspore = defining_options(options_);
  // A bad cluster is found before the input, which may be large, is read.
  ranks.fail_together([&] {
    Cluster cluster = load_cluster(options_.cluster.value_or("h100"), ranks, cost_model_version);
    model_.deployment =
        deployment_of(options_, mesh_of(options_), std::move(cluster),
                      stack_of(options_, cost_model_version, ranks), cost_model_version);
  });
  model_.ram = find_ram(ranks);
  SharedInput read = read_input_in_shares(
      input, options_.dimensions, ranks,
      size_check_for(model_.ram, options_.cost_model, options_.step.launcher.has_value()));
  input_checksum_ = read.checksum;
  ranks.fail_together([&] {
    naming_file(input, [&] {
      auto* graph = std::get_if<Graph>(&read.content);
      warnings_ = idle_option_warnings(
          as_given, graph != nullptr ? std::optional(options_.cost_model) : std::nullopt);
      if (graph == nullptr) return take_problem(std::get<Problem>(std::move(read.content)));
      take_model(std::move(*graph));
    });
  });
}

void Instance::take_model(Graph graph) {
  std::ranges::copy(graph.warnings(), std::back_inserter(warnings_));
  // A launcher builds the model anew from its shape, so it trains every weight.
  if (!options_.step.launcher) freeze_integer_weights(graph);
  const bool is_quantised = has_quantised_weights(graph);
  model_.graph = as_priced(std::move(graph), model_.deployment);
  if (is_quantised)
    warnings_.push_back(quantisation_warning(*model_.graph, model_.deployment.phase));
  options_.cost_model == CostModel::time ? take_timed_model() : take_mindspore_model();
  options_ = options_of(model_.deployment);
  options_.dimensions = model_.dimensions;
  if (model_.chooses_micro_batches) options_.step.micro_batches = StepOptions::kAuto;
  write_pipeline_choice(model_.pipelines, options_.step);
  if (model_.chooses_mesh) {
    options_.mesh.reset();
    options_.devices = model_.deployment.mesh.device_count();
  }
}

void Instance::take_timed_model() {
  if (!options_.mesh && !options_.devices) {
    throw InputError(
        "a model needs devices; give --devices 256, or a mesh as in --mesh data=32,model=8");
  }
  const StepOptions& step = options_.step;
  Deployment& deployment = model_.deployment;
  if (deployment.phase == Phase::inference) {
    if (step.recompute || step.optimizer || step.gradient_precision) {
      warnings_.emplace_back(
          "--recompute, --optimizer and --gradient-precision have no effect on inference");
    }
    deployment.recompute = Recompute::never;
  } else if (!step.recompute &&
             model_.graph->operators().size() <= deployment.rules().most_operators_to_recompute) {
    deployment.recompute = Recompute::by_layer;
  }
  model_.launcher = launcher_of(options_);
  model_.pipelines = pipeline_choice_from(options_);
  if (!model_.pipelines.allows_stages() && (step.schedule || step.chunks)) {
    warnings_.emplace_back("--schedule and --chunks have no effect without stages; add --stages");
  }
  model_.chooses_mesh = !options_.mesh;
  if (const auto warning = pipeline_axis_warning(deployment.mesh)) warnings_.push_back(*warning);
  model_.chooses_micro_batches = step.micro_batches
                                     ? step.micro_batches == StepOptions::kAuto
                                     : model_.chooses_mesh || model_.pipelines.allows_stages();
}

void Instance::take_mindspore_model() {
  if (!options_.mesh && !options_.devices) {
    throw InputError("a model needs a number of devices; give one, as in --devices 8");
  }
  if (options_.mesh || options_.cluster) {
    warnings_.emplace_back(
        "the mindspore cost model knows no mesh axes and no cluster, only the number of devices");
  }
}

void Instance::take_problem(Problem problem) {
  ProblemOptions for_models = options_;
  for_models.memory_limit_bytes.reset();
  for_models.mindspore.reset();
  if (const std::string names = option_names(option_rows(for_models)); !names.empty()) {
    throw InputError(fmt::format("a contest problem has its own costs; leave out {}", names));
  }
  problem_ = std::move(problem);
  problem_.memory_limit = options_.memory_limit_bytes.value_or(problem_.memory_limit);
}

}  // namespace shardwright
