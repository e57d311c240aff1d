#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "io/checkpoint/search_identity.h"
#include "io/hdf5/hdf5_file.h"
#include "problem/solution.h"

namespace shardwright {

// Format 1 holds one search, which is all that a contest problem has. Format 2 adds the planner's
// nodes and the version of the cost model.
inline constexpr std::string_view kSearchCheckpointFormat = "shardwright-checkpoint/1";
inline constexpr std::string_view kPlannerCheckpointFormat = "shardwright-checkpoint/2";

// What a checkpoint says of its search, beside the state.
struct CheckpointHeader {
  std::string input_name;
  SearchIdentity identity;
  bool has_planner_state = false;
  int cost_model_version = 1;
  double gap = 0;  // The latest run's --gap, which decides between plans that are nearly as fast.
  std::uint64_t fingerprint = 0;  // A checksum of the presolved problem that is being searched.
  std::int64_t rounds = 0;
  double seconds = 0;  // Spent by all runs so far.
  Solution standing;   // Without strategies.

  std::string_view format() const {
    return has_planner_state ? kPlannerCheckpointFormat : kSearchCheckpointFormat;
  }
};

bool is_known_checkpoint_format(std::string_view format);

// The header is stored as attributes of the file.
void write_header(const CheckpointHeader& header, const Hdf5File& file);
CheckpointHeader read_header(const Hdf5File& file);

}  // namespace shardwright
