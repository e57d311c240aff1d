#pragma once

#include <vector>

#include "model/graph/graph.h"

namespace shardwright {

// Exporters merge dimensions, such as batch and sequence, and split them again a few operators on.
// With both parts sharded, the merged dimension is not one contiguous cut. So layouts refer to a
// *view* of each tensor, in which such parts stay apart. So do the parts of a fused
// projection that a Split separates. For most tensors the view is just the shape.
class Views {
 public:
  explicit Views(const Graph& graph);

  // Tensors that are equal in the graph, and have equal views, share one object here too.
  const Shape& of(TensorId tensor) const {
    const std::optional<std::uint32_t> cut = shapes_.find(tensor);
    return cut ? cut_shapes_[*cut] : graph_.tensor(tensor).shape;
  }
  // The operator's rule, over the views of its operands.
  const Rule& rule_of(OperatorId op) const {
    const std::optional<std::uint32_t> cut = rules_.find(op);
    return cut ? cut_rules_[*cut] : graph_.rule_of(graph_.operators()[op]);
  }

 private:
  const Graph& graph_;
  Interner<Shape> cut_shapes_;
  Interner<Rule> cut_rules_;
  // Numbers in those two, by tensor and by operator. They are absent where nothing is cut.
  PackedList shapes_;
  PackedList rules_;
};

}  // namespace shardwright
