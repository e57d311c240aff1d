#pragma once

#include <vector>

#include "model/graph/graph.h"

namespace shardwright {

// Exporters merge dimensions, such as batch and sequence, and split them again a few operators on.
// With both parts sharded, the merged dimension is not one contiguous cut. So layouts refer to a
// *view* of each tensor, in which such parts stay apart. Likewise for the parts of a fused
// projection that a Split takes apart. For most tensors the view is just the shape.
class Views {
 public:
  explicit Views(const Graph& graph);

  const Shape& of(TensorId tensor) const { return shapes_[tensor]; }
  // The operator's rule, over the views of its operands.
  const Rule& rule_of(OperatorId op) const { return *rules_[op]; }

 private:
  // Where a dimension comes apart: rising products of its leading parts.
  using Cuts = std::vector<std::int64_t>;

  void find_cuts();
  const Cuts& cuts_of(TensorId tensor, std::size_t dimension) const;
  Rule cut_rule_of(const Operator& op) const;

  const Graph& graph_;
  std::vector<std::uint32_t> first_dimensions_;  // Of each tensor, in a numbering of all.
  std::vector<std::uint32_t> classes_;           // Dimensions that are one factor share a class.
  std::map<std::uint32_t, Cuts> cuts_;           // For the classes that have any.
  std::vector<Shape> shapes_;
  Interner<Rule> cut_rules_;
  std::vector<const Rule*> rules_;
};

}  // namespace shardwright
