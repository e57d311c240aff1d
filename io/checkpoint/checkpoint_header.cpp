#include "io/checkpoint/checkpoint_header.h"

#include "plan/plan.h"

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

Status status_named(const std::string& name) {
  for (const Status status : {Status::optimal, Status::feasible, Status::infeasible}) {
    if (name == name_of(status)) return status;
  }
  return Status::unknown;
}

}  // namespace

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
