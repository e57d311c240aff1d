#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <vector>

#include "base/disjoint_sets.h"
#include "model/graph/graph.h"

namespace shardwright {

// Calls `visit(tensor, index, factors, is_output)` for each dimension of each operand.
void for_each_dimension(const Operator& op, const Rule& rule, const auto& visit) {
  const auto visit_operands = [&](const auto& tensors, const auto& operands, bool is_output) {
    for (std::size_t i = 0; i < tensors.size(); ++i) {
      const TensorId tensor = tensors[i];
      for (std::size_t index = 0; index < operands[i].size(); ++index) {
        visit(tensor, index, operands[i][index], is_output);
      }
    }
  };
  visit_operands(op.inputs, rule.inputs, false);
  visit_operands(op.outputs, rule.outputs, true);
}

// Where the dimensions of a graph's tensors come apart in their views (views.h). Dimensions that
// some operator runs over with one loop form a class, and all of a class are cut alike.
class DimensionCuts {
 public:
  // Each cut is the product of the sizes of the parts before it.
  using Cuts = std::vector<std::int64_t>;

  explicit DimensionCuts(const Graph& graph);

  bool has_any() const { return !cuts_.empty(); }
  const Cuts& of(TensorId tensor, std::size_t dimension);

 private:
  PackedList first_dimensions_;  // Each tensor's start in a numbering of all dimensions.
  DisjointSets classes_;
  boost::unordered_flat_map<std::uint32_t, Cuts> cuts_;  // A class without cuts is absent.
};

}  // namespace shardwright
