#include "io/checkpoint/search_identity.h"

#include <boost/json/serialize.hpp>
#include <cmath>
#include <utility>

#include "cost/time/model_source.h"
#include "io/json/json_printer.h"
#include "io/settings/cluster_file.h"
#include "io/settings/option_forms.h"
#include "io/settings/stack_file.h"

namespace shardwright {

namespace json = boost::json;

std::string options_json(const SearchIdentity& identity) {
  ProblemOptions problem = identity.problem;
  StepOptions step = std::exchange(problem.step, {});
  json::object options = options_object(option_rows(problem));
  if (step != StepOptions()) options["step"] = options_object(option_rows(step));
  if (problem.cost_model == CostModel::mindspore) {
    options["cost_exponent"] = std::ilogb(identity.cost_unit.value());
  }
  // The format stores MindSpore's values as text.
  if (json::value* set = options.if_contains("set")) {
    for (auto& member : set->as_object()) member.value() = json_text(member.value());
  }
  return json::serialize(options);
}

void read_saved_options(const std::string& text, SearchIdentity& identity) {
  const json::value value = parse_json(text);
  const JsonField options(value, "options");
  ProblemOptions& problem = identity.problem;
  read_options_object(options, option_rows(problem));
  if (const auto step = options.find("step")) read_options_object(*step, option_rows(problem.step));
  if (problem.devices == ProblemOptions::kFewestDevices) {
    options["devices"].reject("from 1 up, since a saved search has its number of devices");
  }
  if (problem.cluster && names_cluster_file(*problem.cluster)) {
    options["cluster"].reject("a preset or a cluster's JSON");
  }
  if (problem.step.stack && names_stack_file(*problem.step.stack)) {
    options["step"]["stack"].reject("a built-in stack or a stack's JSON");
  }
  if (problem.mesh || problem.devices) identity.cost_unit = kSecondsPerCost;
  if (problem.cost_model == CostModel::mindspore) {
    identity.cost_unit = std::exp2(options["cost_exponent"].number());
  }
}

std::vector<std::string> option_texts(const SearchIdentity& identity) {
  ProblemOptions problem = identity.problem;
  SearchOptions search;
  search.seed = identity.seed;
  search.epsilon = identity.epsilon;
  OptionRows rows = option_rows(problem);
  for (OptionRow& row : option_rows(search)) rows.push_back(std::move(row));
  return option_texts(rows);
}

}  // namespace shardwright
