#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "cost/strategies/recipe.h"

namespace shardwright {

// A uniform layout as users state it, in the degrees that launchers take.
struct GivenRecipe {
  std::int64_t tensor = 1;
  std::int64_t stages = 1;
  std::int64_t context = 1;
  std::int64_t data = 1;
  std::int64_t expert = 1;  // It reuses the devices of the other degrees.
  // If absent: one for 1F1B, and about two layers in each if interleaved.
  std::optional<std::int64_t> chunks = {};
  std::optional<ScheduleKind> schedule = {};  // If absent: 1F1B, or interleaved for several chunks.
  // The examples in one replica's micro-batch. If absent: 1 with stages, and else all of its own.
  std::optional<std::int64_t> micro_batch = {};
  std::int64_t zero = 0;
  // The devices over which ZeRO shards, if not all of the data and context degrees.
  std::optional<std::int64_t> shard_group = {};
  bool is_sequence_parallel = false;
  Recompute recompute = Recompute::never;

  // Throws an InputError if there are more than a mesh can have.
  std::int64_t device_count() const;
};

// A mesh for one stage, and the use of each of its axes.
struct MeshRecipe {
  Mesh mesh;
  Recipe recipe;
};

// Orders the devices as Megatron does: tensor, context, data, from the closest outwards. The expert
// and shard groups are the closest devices of the context and data degrees. Throws an InputError if
// the degrees do not nest.
MeshRecipe lay_out(const GivenRecipe& given);

}  // namespace shardwright
