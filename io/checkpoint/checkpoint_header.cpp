#include "io/checkpoint/checkpoint_header.h"

#include <boost/json/serialize.hpp>
#include <boost/json/value_from.hpp>
#include <cmath>

#include "cost/time/model_source.h"
#include "io/settings/cluster_file.h"
#include "io/settings/options_reader.h"
#include "io/settings/step_options.h"
#include "plan/plan.h"

namespace shardwright {
namespace {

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
    options["step"] = parse_json(step_options_object(problem.step).text());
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

SearchIdentity read_identity(const Hdf5File& file) {
  SearchIdentity identity;
  identity.input_checksum = file.number<std::uint64_t>("input_checksum");
  read_saved_options(file.text("options"), identity);
  identity.seed = file.number<std::uint64_t>("seed");
  if (const auto epsilon = file.number<double>("epsilon"); epsilon > 0) identity.epsilon = epsilon;
  return identity;
}

Status status_named(const std::string& name) {
  for (const Status status : {Status::optimal, Status::feasible, Status::infeasible}) {
    if (name == name_of(status)) return status;
  }
  return Status::unknown;
}

}  // namespace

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

void write_header(const CheckpointHeader& header, const Hdf5File& file) {
  file.set_text("format", std::string(kCheckpointFormat));
  file.set_text("input", header.input_name);
  file.set_number("input_checksum", header.identity.input_checksum);
  file.set_text("options", options_json(header.identity));
  file.set_number("seed", header.identity.seed);
  file.set_number("epsilon", header.identity.epsilon.value_or(0));
  file.set_number("fingerprint", header.fingerprint);
  file.set_number("rounds", header.rounds);
  file.set_number("seconds", header.seconds);
  file.set_text("status", std::string(name_of(header.standing.status)));
  file.set_text("reason", header.standing.reason);
  file.set_number("cost", header.standing.cost);
  file.set_number("lower_bound", header.standing.lower_bound);
}

CheckpointHeader read_header(const Hdf5File& file) {
  return {.input_name = file.text("input"),
          .identity = read_identity(file),
          .fingerprint = file.number<std::uint64_t>("fingerprint"),
          .rounds = file.number<std::int64_t>("rounds"),
          .seconds = file.number<double>("seconds"),
          .standing = {.status = status_named(file.text("status")),
                       .strategies = {},
                       .cost = file.number<Cost>("cost"),
                       .lower_bound = file.number<Cost>("lower_bound"),
                       .reason = file.text("reason")}};
}

}  // namespace shardwright
