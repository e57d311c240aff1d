#pragma once

#include <string>
#include <vector>

#include "plan/figures.h"
#include "shardwright/status.h"

// What the searches beside the plan's own have found, for the user to compare it with.
namespace shardwright {

// A plan that treats every layer alike, in the degrees that launchers take. The devices are
// stages x replicate x shard x tensor x context; the expert degree reuses data and context axes.
struct UniformPlan {
  std::string name;
  std::string mesh;
  std::int64_t replicate = 1;
  std::int64_t shard = 1;
  std::int64_t tensor = 1;
  std::int64_t context = 1;
  std::int64_t expert = 1;
  std::int64_t micro_batches = 1;
  std::int64_t weight_shards = 1;  // The pieces of a weight over the data and context axes.
  bool shards_optimizer = false;
  bool recomputes = false;
  bool is_even = true;  // Whether the degrees divide every dimension that they split.
  Breakdown breakdown;
  bool fits = false;
  Pipeline pipeline = {};  // Without its cuts.
};

// A mesh with numbers of stages and micro-batches that the planner considered, and how far it got.
struct RankedConfiguration {
  std::string mesh;
  std::int64_t micro_batches = 1;
  Status status = Status::unknown;
  double cost = 0;
  double lower_bound = 0;
  bool is_chosen = false;
  std::string refusal = {};  // Why it could not be searched, if it could not.
  std::uint32_t stages = 1;
};

// Why nothing fits, and how much memory would do.
struct InfeasibilityReport {
  Bytes least_memory = 0;  // The lowest limit under which a plan was found.
  // The highest limit under which no plan exists, if that is above the user's limit.
  Bytes proved_too_little = 0;
  // What fills the memory at the peak of the plan for `least_memory`.
  MemoryByKind memory{};
  std::vector<Holder> largest;
  std::vector<std::string> pins = {};  // A plan fits once these pins are left out.
  // An operator that runs whole at that peak, and takes more than what is lacking.
  std::optional<Holder> whole_operator = {};
  bool is_cut_short = false;  // Time ran out, so a lower limit may do.
};

// One plan on the frontier of step time against memory.
struct FrontierPoint {
  Bytes peak_memory = 0;
  double cost = 0;
  double lower_bound = 0;
};

}  // namespace shardwright
