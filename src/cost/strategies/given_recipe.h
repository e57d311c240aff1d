#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <span>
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
  // The pieces of each expert: `tensor`, or 1 if the expert degree takes over those devices. If
  // absent, it is 1 only where the other degrees are too few for the experts.
  std::optional<std::int64_t> expert_tensor = {};
  // The layers of each part. The first part also has the embedding, and the last the head. If this
  // is empty, the stack's usual cuts apply.
  std::vector<std::int64_t> layers = {};
  // The expert degree is a part of `data`, and has closer devices than `tensor`, as in MaxText.
  bool has_closest_experts = false;

  // Throws an InputError if there are more than a mesh can have.
  std::int64_t device_count() const;
  // Whether the expert degree includes the tensor degree's devices, so that no expert is split.
  bool has_experts_on_tensor_axis() const;
  // The devices over which ZeRO shards, or 1 without it.
  std::int64_t shard_count() const { return zero > 0 ? shard_group.value_or(context * data) : 1; }
  // The chunks and the micro-batch must be stated, and with stages the schedule too.
  Schedule schedule_for(std::int64_t batch) const;

  bool operator==(const GivenRecipe&) const = default;
};

// As --recipe takes it, without the keys that have their neutral values.
std::string recipe_text(const GivenRecipe& recipe);
// Such as "7:9*2:7".
std::string layers_text(std::span<const std::int64_t> layers);

// A mesh for one stage, and the use of each of its axes.
struct MeshRecipe {
  Mesh mesh;
  Recipe recipe;
};

// Orders the devices as Megatron does: tensor, context, data, from the closest outwards. The expert
// and shard groups are the closest devices of the context and data degrees. Throws an InputError if
// the degrees do not nest.
MeshRecipe lay_out(const GivenRecipe& given);
// Whether `lay_out` takes the recipe.
bool has_nested_groups(const GivenRecipe& given);

}  // namespace shardwright
