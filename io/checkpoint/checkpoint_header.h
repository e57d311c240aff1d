#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "io/checkpoint/hdf5_file.h"
#include "io/checkpoint/search_identity.h"
#include "problem/solution.h"

namespace shardwright {

inline constexpr std::string_view kCheckpointFormat = "shardwright-checkpoint/1";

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

}  // namespace shardwright
