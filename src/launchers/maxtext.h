#pragma once

#include <array>
#include <string_view>

#include "launchers/rules.h"

namespace shardwright {

// MaxText's `decoder_block` for a model_type, or empty if it has none for any shape.
std::string_view maxtext_block_of(std::string_view family);
// Whether its block is a pair of a layer with a sliding window and one without.
bool has_paired_layers(const TransformerConfig& model);

struct MaxTextAxis {
  std::string_view name;  // As in ici_NAME_parallelism.
  std::int64_t size = 1;
};

// The axes of MaxText's mesh, from the closest outwards.
std::array<MaxTextAxis, 6> maxtext_axes(const GivenRecipe& recipe);
// A slice is the devices that the fastest links join.
std::int64_t devices_per_slice(const Job& job, const GivenRecipe& recipe);

}  // namespace shardwright
