#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <vector>

#include "layout/mesh.h"

// What a plan is, in the field's words. docs/plan-format.md defines each of them.
namespace shardwright {

// What the mesh axes do in an operator. An axis in none of the first three repeats the work.
struct AxisUses {
  AxisSet data = 0;     // Split the batch.
  AxisSet tensor = 0;   // Split features or heads.
  AxisSet context = 0;  // Split the sequence.
  AxisSet expert = 0;   // Data and context axes that also split the experts.
  AxisSet ulysses = 0;  // Context axes that split the heads in place of the sequence in attention.

  auto operator<=>(const AxisUses&) const = default;
};

// Kernels that use the axes alike, but otherwise than most of the model does.
struct UnlikePart {
  AxisUses axes;
  double flops_share = 0;
  std::int64_t kernel_count = 0;
  std::string largest_operator;  // The first of the kernels with the most FLOPs.
};

// Weights that are stored alike. Shards are counted among devices that compute with the same piece
// of a weight, so a split for tensor or expert parallelism is not one.
struct WeightStorage {
  std::int64_t weight_shards = 1;
  std::int64_t optimizer_shards = 1;
  double parameter_share = 0;
  // If so, gradients are stored like the optimizer's state, and otherwise like their weights.
  bool shards_gradients = false;

  int zero_stage() const;
};

struct Parallelism {
  AxisUses axes;  // As in the largest share of the FLOPs.
  double flops_share = 1;
  std::vector<UnlikePart> unlike_parts;  // The largest share first.
  std::vector<WeightStorage> weights;    // Likewise.
  // What the fullest device works on in one micro-batch. Tokens are 0 if the input has none.
  std::int64_t examples_per_device = 1;
  std::int64_t tokens_per_device = 0;
  std::int64_t layers = 0;  // Only the layers that may be recomputed are counted.
  std::int64_t recomputed_layers = 0;

  // The stage of the most parameters.
  int zero_stage() const;
};

}  // namespace shardwright
