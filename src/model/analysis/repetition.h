#pragma once

#include <optional>
#include <vector>

#include "model/graph/graph.h"

// Which parts of a graph repeat others.
namespace shardwright {

// One of a list of layers, such as the third of "model.layers".
struct Layer {
  std::uint32_t list = 0;
  std::uint64_t number = 0;

  auto operator<=>(const Layer&) const = default;
};

// Finds each operator's layer from the first number in its scope or name, as in
// "model.layers.3.mlp" or MindSpore's "blocks-CellList/3-Block/MatMul-op7". Failing that it uses
// the name of the operator's weight, and then the layer of the operator that produces its input.
std::vector<std::optional<Layer>> find_layers(const Graph& graph);

// For each operator, finds the first operator that does the same with the same weights, on inputs
// of the same shape.
std::vector<OperatorId> find_originals(const Graph& graph);

}  // namespace shardwright
