#pragma once

#include <optional>
#include <vector>

#include "base/team.h"
#include "model/graph/graph.h"

// Which parts of a graph repeat others.
namespace shardwright {

// One of a list of layers, such as the third of "model.layers".
struct Layer {
  std::uint32_t list = 0;
  std::uint64_t number = 0;

  auto operator<=>(const Layer&) const = default;
};

// Each operator's layer. It comes from the first number in its scope or name, as in
// "model.layers.3.mlp" or MindSpore's "blocks-CellList/3-Block/MatMul-op7". Failing that it comes
// from the name of the operator's weight, and then from the operator that produces its input.
class Layers {
 public:
  // Collective.
  explicit Layers(const Graph& graph, const Team& team = {});

  std::optional<Layer> operator[](OperatorId id) const {
    const std::optional<std::uint32_t> run = runs_.find(id);
    return run ? std::optional(layers_[*run]) : std::nullopt;
  }

 private:
  void push_back(std::optional<Layer> layer);

  std::vector<Layer> layers_;  // One for each run of operators that are in one layer.
  PackedList runs_;            // By operator.
};

// For each operator, finds the first operator that does the same with the same weights, on inputs
// of the same shape.
std::vector<OperatorId> find_originals(const Graph& graph);

}  // namespace shardwright
