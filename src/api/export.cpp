#include "api/export.h"

#include <fmt/format.h>

#include "api/commands.h"
#include "api/export_launcher.h"
#include "api/export_mindspore.h"
#include "base/printable.h"
#include "io/export/layout_files.h"
#include "io/export/onnx_annotations.h"
#include "io/plan/plan_file.h"
#include "io/stream/input_file.h"
#include "io/stream/output_file.h"
#include "plan/text/text.h"

namespace shardwright {
namespace {

using Target = ExportRequest::Target;

void expect_usable(const ExportRequest& request) {
  if (request.target != Target::mindspore && (request.form || request.names)) {
    throw InputError("--form and --names are for --to mindspore; leave them out");
  }
  if ((request.target == Target::onnx) != request.model.has_value()) {
    throw InputError(request.model
                         ? "--model is for --to onnx; leave it out"
                         : "the annotations go into a copy of the model; add --model MODEL.onnx");
  }
  expect_different(request.output, request.plan, "the plan");
  if (request.model) expect_different(request.output, *request.model, "the model");
  expect_writable(request.output);
}

const ModelPlan& model_plan_of(const Plan& plan) {
  if (!has_plan(plan.status))
    throw InputError(fmt::format("it holds no plan to export: {}", plan.reason));
  if (const auto* model = std::get_if<ModelPlan>(&plan.content)) return *model;
  throw InputError("a contest problem has no operators to export; give the plan of a model");
}

void warn_of_stages(const ModelPlan& model, const Warn& warn) {
  if (model.deployment.pipeline.stages == 1) return;
  warn(fmt::format(
      "the plan has {}, which the file cannot say; its layouts are those within each stage",
      plural(model.deployment.pipeline.stages, "stage")));
}

// Warns of choices that a file of layouts cannot hold, but on which the plan's memory depends.
void warn_of_what_is_left(const ModelPlan& model, const Warn& warn) {
  const LazyList<PlacedTensor>& weights = model.sharding.parameters;
  const auto finer = std::ranges::find_if(
      weights, [](const PlacedTensor& weight) { return !weight.partial.empty(); });
  if (finer != weights.end()) {
    warn(fmt::format(
        "the plan shards the optimizer state of '{}' and others more finely than the weights, "
        "which the file cannot say; use a ZeRO optimizer, or solve again with --portable",
        finer->name));
  }
  warn_of_stages(model, warn);
  if (model.deployment.micro_batches > 1) {
    warn(fmt::format("the plan takes {}, which the file cannot say",
                     micro_batches_text(model.deployment.micro_batches)));
  }
  if (std::ranges::any_of(model.sharding.operators, &PlacedOperator::is_recomputed)) {
    warn(
        "the plan recomputes layers, which the file cannot say; its operators that are "
        "`recomputed` tell which");
  }
}

std::string annotated_model(const ExportRequest& request, const PlanFile& file,
                            const ModelPlan& plan) {
  if (plan.deployment.training.lora_rank) {
    throw InputError(
        "the model lacks the adapters of --lora; add them to it, and plan it with --frozen");
  }
  const std::filesystem::path& path = *request.model;
  const std::string bytes =
      naming_file(path, [&] { return InputFile(path).read_rest(kLargestMessageBytes); });
  InputFile model(view_bytes(bytes));
  expect_true_plan(model, path, file, request.plan);
  return naming_file(path,
                     [&] { return annotated_onnx(bytes, plan.sharding, plan.deployment.mesh); });
}

std::string layouts_of_weights(const ExportRequest& request, const ModelPlan& model) {
  const Mesh& mesh = model.deployment.mesh;
  return naming_file(request.plan, [&] {
    return request.target == Target::dtensor ? dtensor_json(model.sharding, mesh)
                                             : jax_json(model.sharding, mesh);
  });
}

}  // namespace

std::string export_plan(const ExportRequest& request, const Warn& warn) {
  expect_usable(request);
  const PlanFile file = PlanFile::open(request.plan);
  if (request.target <= Target::maxtext) return export_to_launcher(request, file.plan(), warn);
  const ModelPlan& model = *naming_file(request.plan, [&] { return &model_plan_of(file.plan()); });
  if (request.target == Target::mindspore) {
    warn_of_stages(model, warn);
    return export_to_mindspore(request, model, warn);
  }
  const std::string content =
      request.model ? annotated_model(request, file, model) : layouts_of_weights(request, model);
  warn_of_what_is_left(model, warn);
  write_file(request.output, [&](std::ostream& out) { out << content; });
  return fmt::format("Wrote {}, with the layouts of {} on {}.\n",
                     printable(request.output.string()),
                     request.model ? plural(std::ssize(model.sharding.operators), "operator")
                                   : plural(std::ssize(model.sharding.parameters), "weight"),
                     plural(model.deployment.mesh.device_count(), "device"));
}

}  // namespace shardwright
