#include "io/checkpoint/search_identity.h"

#include <fmt/format.h>

#include <boost/json/serialize.hpp>
#include <boost/json/value_from.hpp>
#include <cmath>

#include "cost/time/model_source.h"
#include "io/settings/cluster_file.h"
#include "io/settings/options_reader.h"
#include "io/settings/step_options.h"
#include "mindspore/options/option_values.h"

namespace shardwright {

namespace json = boost::json;

std::string options_json(const SearchIdentity& identity) {
  const ProblemOptions& problem = identity.problem;
  json::object options;
  if (problem.mesh) options["mesh"] = *problem.mesh;
  if (problem.cluster) options["cluster"] = *problem.cluster;
  if (problem.memory_limit_bytes) options["memory"] = *problem.memory_limit_bytes;
  if (problem.phase) options["phase"] = name_of(*problem.phase);
  options["dimensions"] = json::value_from(problem.dimensions);
  if (problem.devices) options["devices"] = *problem.devices;
  if (problem.step != StepOptions()) {
    options["step"] = step_options_object(problem.step);
  }
  if (problem.cost_model == CostModel::mindspore) {
    options["cost_model"] = name_of(problem.cost_model);
    options["cost_exponent"] = std::ilogb(identity.cost_unit.value());
  }
  // As text, which is read back to the last digit.
  json::object set;
  for (const auto& [name, value] : problem.mindspore.given()) set[name] = to_string(value);
  if (!set.empty()) options["set"] = set;
  return json::serialize(options);
}

void read_saved_options(const std::string& text, SearchIdentity& identity) {
  const json::value value = parse_json(text);
  const JsonField options(value, "options");
  ProblemOptions& problem = identity.problem;
  if (const auto mesh = options.find("mesh")) problem.mesh = mesh->text();
  if (const auto cluster = options.find("cluster")) {
    if (names_cluster_file(cluster->text())) cluster->reject("a preset or a cluster's JSON");
    problem.cluster = cluster->text();
  }
  if (const auto memory = options.find("memory")) problem.memory_limit_bytes = memory->integer();
  if (const auto phase = options.find("phase")) {
    problem.phase = phase->text() == name_of(Phase::training) ? Phase::training : Phase::inference;
  }
  for (const auto& entry : options["dimensions"].members()) {
    problem.dimensions[entry.first] = entry.second.positive_integer();
  }
  if (const auto set = options.find("set")) problem.mindspore = read_options(*set);
  if (const auto step = options.find("step")) problem.step = read_step_options(*step);
  if (const auto devices = options.find("devices")) problem.devices = devices->integer();
  if (problem.mesh || problem.devices) identity.cost_unit = kSecondsPerCost;
  if (options.find("cost_model")) {
    problem.cost_model = CostModel::mindspore;
    identity.cost_unit = std::exp2(options["cost_exponent"].number());
  }
}

std::vector<std::string> option_texts(const SearchIdentity& identity) {
  const ProblemOptions& problem = identity.problem;
  std::vector<std::string> texts;
  const auto add = [&](std::string_view option, const auto& value) {
    if (value) texts.push_back(fmt::format("--{} {}", option, *value));
  };
  if (problem.cost_model != CostModel::time) {
    texts.push_back(fmt::format("--cost-model {}", name_of(problem.cost_model)));
  }
  add("devices", problem.devices);
  add("mesh", problem.mesh);
  add("cluster", problem.cluster);
  add("memory", problem.memory_limit_bytes);
  for (const auto& [name, size] : problem.dimensions) {
    texts.push_back(fmt::format("--dim {}={}", name, size));
  }
  if (problem.phase) texts.push_back(fmt::format("--phase {}", name_of(*problem.phase)));
  for (const auto& [name, value] : problem.mindspore.given()) {
    texts.push_back(fmt::format("--set {}={}", name, to_string(value)));
  }
  const StepOptions& step = problem.step;
  if (step.micro_batches == StepOptions::kAuto) {
    texts.emplace_back("--micro-batches auto");
  } else {
    add("micro-batches", step.micro_batches);
  }
  if (step.recompute) texts.push_back(fmt::format("--recompute {}", name_of(*step.recompute)));
  add("optimizer", step.optimizer);
  add("precision", step.precision);
  add("gradient-precision", step.gradient_precision);
  for (const std::string& pin : step.pins) texts.push_back(fmt::format("--pin '{}'", pin));
  if (step.portable) texts.emplace_back("--portable");
  add("epsilon", identity.epsilon);
  add("seed", &identity.seed);
  return texts;
}

}  // namespace shardwright
