#include "api/export_mindspore.h"

#include <fmt/format.h>

#include "base/printable.h"
#include "io/export/strategy_file.h"
#include "io/stream/input_file.h"
#include "io/stream/open_descriptor.h"
#include "mindspore/plan/names.h"
#include "plan/text/text.h"

namespace shardwright {
namespace {

using mindspore::KeyedStrategy;
using mindspore::PrimitiveStrategy;

void expect_usable_for_mindspore(const ExportRequest& request) {
  const bool is_checkpoint = request.form == ExportRequest::Form::checkpoint;
  if (is_checkpoint && request.names) {
    throw InputError("a checkpoint's keys follow from the weights' names; leave out --names");
  }
  if (!is_checkpoint && request.output.extension() != ".json" &&
      !descriptor_named(request.output)) {
    throw InputError(fmt::format("MindSpore loads operators' strategies only from a .json file; {}",
                                 "give -o such a name, or add --form checkpoint"));
  }
}

std::vector<KeyedStrategy> checkpoint_entries(const std::vector<PrimitiveStrategy>& primitives,
                                              const Warn& warn) {
  std::vector<std::string> overruled;
  std::vector<KeyedStrategy> entries = keyed_by_weight(primitives, overruled);
  if (entries.empty()) {
    throw InputError("no operator of the plan reads a weight; use --form operators");
  }
  if (!overruled.empty()) {
    warn(fmt::format(
        "a checkpoint has one strategy for each type and weight, so that of {}, such as '{}', is "
        "lost; --form operators keeps all",
        plural(std::ssize(overruled), "operator"), overruled.front()));
  }
  return entries;
}

std::vector<KeyedStrategy> saved_entries(const std::vector<PrimitiveStrategy>& primitives,
                                         const std::filesystem::path& path, const Warn& warn) {
  std::vector<KeyedStrategy> entries = naming_file(path, [&] {
    InputFile file(path);
    return mindspore::read_strategy_json(file);
  });
  const std::vector<std::string> unmatched = rewrite_saved(entries, primitives);
  if (!unmatched.empty()) {
    warn(fmt::format(
        "{} of {}, such as '{}', could not be found in the plan, and will keep the saved strategy; "
        "name such an operator in the graph as MindSpore does",
        plural(std::ssize(unmatched), "operator"), path.string(), unmatched.front()));
  }
  return entries;
}

std::vector<KeyedStrategy> own_entries(const std::vector<PrimitiveStrategy>& primitives,
                                       const Warn& warn) {
  const auto stranger =
      std::ranges::find_if_not(primitives, mindspore::is_scoped_name, &PrimitiveStrategy::name);
  if (stranger != primitives.end()) {
    warn(fmt::format(
        "MindSpore will not know a name such as '{}'; have it save its operators' strategies once "
        "and give that file as --names, or use --form checkpoint",
        stranger->name));
  }
  return keyed_by_name(primitives);
}

}  // namespace

std::string export_to_mindspore(const ExportRequest& request, const ModelPlan& model,
                                const Warn& warn) {
  expect_usable_for_mindspore(request);
  const auto primitives = naming_file(request.plan, [&] {
    return mindspore::primitive_strategies(model.sharding, model.deployment.mesh);
  });
  const Deployment& deployment = model.deployment;
  if (deployment.cost_model == CostModel::time) {
    warn(
        "MindSpore takes the cuts of this plan, but places devices and stores weights in its own "
        "way, so the predicted time and memory do not carry over");
  }
  const bool is_checkpoint = request.form == ExportRequest::Form::checkpoint;
  const std::vector<KeyedStrategy> entries = is_checkpoint ? checkpoint_entries(primitives, warn)
                                             : request.names
                                                 ? saved_entries(primitives, *request.names, warn)
                                                 : own_entries(primitives, warn);
  if (!is_checkpoint || request.output.extension() == ".json") {
    write_strategy_json(entries, request.output);
  } else {
    write_strategy_protobuf(entries, request.output);
  }
  return fmt::format("Wrote {}, with {} on {}. Load it with AutoParallel's {}.\n",
                     printable(request.output.string()), plural(std::ssize(entries), "operator"),
                     plural(deployment.mesh.device_count(), "device"),
                     is_checkpoint ? "load_param_strategy_file" : "load_operator_strategy_file");
}

}  // namespace shardwright
