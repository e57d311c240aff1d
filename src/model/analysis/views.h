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
  const Shape& of(TensorId tensor) const { return *shapes_[tensor]; }
  // The operator's rule, over the views of its operands.
  const Rule& rule_of(OperatorId op) const { return *rules_[op]; }

 private:
  // Where a dimension is cut into parts. Each cut is the product of the sizes of the parts before
  // it.
  using Cuts = std::vector<std::int64_t>;

  void find_cuts();
  const Cuts& cuts_of(TensorId tensor, std::size_t dimension) const;
  const Shape& view_of(TensorId tensor);
  Rule cut_rule_of(const Operator& op) const;

  const Graph& graph_;
  // These three are needed only while the views are found.
  std::vector<std::uint32_t>
      first_dimensions_;                // Each tensor's start in a numbering of all dimensions.
  std::vector<std::uint32_t> classes_;  // Dimensions that are one factor share a class.
  std::map<std::uint32_t, Cuts> cuts_;  // By class; a class without cuts is absent.
  Interner<Shape> cut_shapes_;
  std::vector<const Shape*> shapes_;
  Interner<Rule> cut_rules_;
  std::vector<const Rule*> rules_;
};

}  // namespace shardwright
