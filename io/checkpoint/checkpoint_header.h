#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "io/checkpoint/hdf5_file.h"
#include "problem/solution.h"
#include "shardwright/options.h"

namespace shardwright {

inline constexpr std::string_view kCheckpointFormat = "shardwright-checkpoint/1";

// All that the course of a search depends on. Its limits only say where it stops.
struct SearchIdentity {
  std::uint64_t input_checksum = 0;
  ProblemOptions problem;  // With the defaults filled in.
  std::uint64_t seed = 0;
  std::optional<double> epsilon;
  std::optional<double> cost_unit = {};  // Of a model. It follows from the above.
};

// What a checkpoint says of its search, beside the state.
struct CheckpointHeader {
  std::string input_name;
  SearchIdentity identity;
  std::uint64_t fingerprint = 0;  // Of the presolved problem.
  std::int64_t rounds = 0;
  double seconds = 0;  // Of all runs so far.
  Solution standing;   // Without strategies.
};

// As attributes of the file.
void write_header(const CheckpointHeader& header, const Hdf5File& file);
CheckpointHeader read_header(const Hdf5File& file);
// From the JSON of the attribute "options".
void read_saved_options(const std::string& text, SearchIdentity& identity);

}  // namespace shardwright
