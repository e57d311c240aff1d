#include "io/checkpoint/checkpoint_header.h"

#include <fmt/format.h>

#include "plan/plan.h"
#include "shardwright/error.h"
#include "stack/versions.h"

namespace shardwright {
namespace {

SearchIdentity read_identity(const Hdf5File& file) {
  SearchIdentity identity;
  identity.input_checksum = file.number<std::uint64_t>("input_checksum");
  read_saved_options(file.text("options"), identity);
  identity.seed = file.number<std::uint64_t>("seed");
  if (const auto epsilon = file.number<double>("epsilon"); epsilon > 0) identity.epsilon = epsilon;
  return identity;
}

int read_cost_model_version(const Hdf5File& file) {
  const auto version = file.number<std::int64_t>("cost_model_version");
  if (version >= 1 && version <= kCostModelVersion) return static_cast<int>(version);
  throw InputError(fmt::format(
      "its cost model has version {}, and this Shardwright knows 1 to {}; use a newer Shardwright",
      version, kCostModelVersion));
}

Status status_named(const std::string& name) {
  for (const Status status : {Status::optimal, Status::feasible, Status::infeasible}) {
    if (name == name_of(status)) return status;
  }
  return Status::unknown;
}

}  // namespace

bool is_known_checkpoint_format(std::string_view format) {
  return format == kSearchCheckpointFormat || format == kPlannerCheckpointFormat;
}

void write_header(const CheckpointHeader& header, const Hdf5File& file) {
  file.set_text("format", std::string(header.format()));
  if (header.has_planner_state) {
    file.set_number("cost_model_version", std::int64_t{header.cost_model_version});
    file.set_number("gap", header.gap);
  }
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
  const bool has_planner_state = file.text("format") == kPlannerCheckpointFormat;
  return {.input_name = file.text("input"),
          .identity = read_identity(file),
          .has_planner_state = has_planner_state,
          .cost_model_version = has_planner_state ? read_cost_model_version(file) : 1,
          .gap = has_planner_state ? file.number<double>("gap") : 0,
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
