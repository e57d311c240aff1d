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

// For each operator. It goes by the first number in the operator's scope or name, as in
// "model.layers.3.mlp" or MindSpore's "blocks-CellList/3-Block/MatMul-op7"; or else by the name of
// its weight; or else by the operator before it.
std::vector<std::optional<Layer>> find_layers(const Graph& graph);

// For each operator, the first that does the same to the same weights, on inputs of the same shape.
std::vector<OperatorId> find_originals(const Graph& graph);

}  // namespace shardwright
