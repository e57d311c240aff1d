#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/lazy_list.h"
#include "layout/layout.h"
#include "model/graph/tensor.h"

// A plan's choices, in the input's own names: how every operator and tensor lies on the mesh.
namespace shardwright {

using AxisNames = std::vector<std::string>;

// A layout written as a grid of devices and, for each dimension, the grid's axis that cuts it.
struct GridPlacement {
  Shape device_matrix;
  Shape tensor_map;

  bool operator==(const GridPlacement&) const = default;
};

struct PlacedTensor {
  std::string name;
  Shape shape;
  // The unmerged shape to which `layout` refers, if that is not one contiguous cut per dimension.
  std::optional<Shape> view;
  std::vector<AxisNames> layout;  // The axes that split each dimension.
  // The axes over which an operand is a partial sum. For a shared tensor or a parameter, the axes
  // over which its gradient is.
  AxisNames partial;
  std::optional<GridPlacement> grid = {};  // Only MindSpore's cost model sets it.
  bool is_recomputed = false;              // Only shared tensors set it.

  bool operator==(const PlacedTensor&) const = default;
};

struct PlacedOperator {
  std::string name;
  std::string type;
  std::vector<Shape> strategy;  // Pieces per dimension of each input.
  std::vector<PlacedTensor> inputs;
  std::vector<PlacedTensor> outputs;
  // The last operator of its fused kernel, unless it is that operator itself.
  std::optional<std::string> fused_into = {};
  bool is_recomputed = false;

  bool operator==(const PlacedOperator&) const = default;
};

// All these entries together would take more memory than the model. So they are worked out from
// the model's strategies, or read from a plan's file, whenever they are needed.
struct Sharding {
  LazyList<PlacedOperator> operators;
  LazyList<PlacedOperator> losses;  // The cross-entropies that training appended.
  LazyList<PlacedTensor> tensors;   // Inputs, outputs, and tensors with several readers.
  LazyList<PlacedTensor> parameters;
  // With stages: the part of each operator, and then of each loss.
  std::vector<std::uint32_t> parts = {};
};

// For each of `rank` dimensions, the axes that split it.
std::vector<AxisNames> axis_names(const Layout& layout, std::size_t rank, const Mesh& mesh);

}  // namespace shardwright
