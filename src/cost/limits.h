#pragma once

#include <fmt/format.h>

#include "layout/mesh.h"
#include "model/graph/tensor.h"
#include "shardwright/error.h"

namespace shardwright {

// The most strategies that a node may have. An edge's table has up to the square of this.
inline constexpr std::size_t kMostCandidates = 2500;

inline void expect_few_candidates(std::size_t count, const Shape& shape, const Mesh& mesh) {
  if (count <= kMostCandidates) return;
  throw InputError(fmt::format(
      "mesh '{}': there are more than {} ways to shard a tensor of shape {}; merge two mesh axes",
      mesh.to_string(), kMostCandidates, to_string(shape)));
}

}  // namespace shardwright
