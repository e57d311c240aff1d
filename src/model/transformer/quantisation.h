#pragma once

#include <functional>
#include <optional>
#include <string>

#include "model/graph/graph.h"

namespace shardwright {

// How a quantised checkpoint stores a matrix. Each block of it has one scale, and may have a zero
// point. A block's side of 0 spans the whole matrix.
struct WeightFormat {
  std::int64_t bits = 8;
  bool is_integer = true;
  std::int64_t block_inputs = 0;
  double scale_bits = 16;  // Of a block's scale and zero point together.
  std::int64_t block_outputs = 1;

  auto operator<=>(const WeightFormat&) const = default;
};

// The format of a linear layer's weight or of stacked experts, by the weight's name. Nothing for
// one that is not quantised.
using WeightFormats = std::function<std::optional<WeightFormat>(const std::string& weight_name)>;

// Notes the formats in a graph from build_transformer(). Embeddings, a head that is tied to them,
// and routers are never quantised. If `formats` throws, nothing is noted.
void mark_quantised_weights(const WeightFormats& formats, Graph& graph);

}  // namespace shardwright
