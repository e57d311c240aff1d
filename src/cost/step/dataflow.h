#pragma once

#include <vector>

#include "layout/layout.h"
#include "model/analysis/views.h"
#include "model/graph/graph.h"
#include "problem/groups.h"
#include "shardwright/options.h"

namespace shardwright {

// Which operators really run, which tensors they read, and what training needs of them.
// A Transpose does not run: its readers read its input, with the dimensions in another order.
class Dataflow {
 public:
  struct Alias {
    TensorId root = kNoTensor;
    // For each dimension of this tensor's view, the root's. Empty if this tensor is the root.
    std::span<const Layout::Role> root_dimensions = {};
  };
  struct Read {
    OperatorId reader = 0;
    std::uint32_t operand = 0;
  };

  Dataflow(const Graph& graph, const Views& views, Phase phase);

  bool runs(const Operator& op) const;
  Alias alias_of(TensorId tensor) const {
    return {root_of(tensor), dimension_orders_[aliases_[tensor].order]};
  }
  TensorId root_of(TensorId tensor) const { return aliases_[tensor].root; }
  // A root is a tensor that is not a Transpose's result. Its reads are in the order of the
  // operators.
  std::span<const Read> reads_of(TensorId root) const { return reads_[root]; }
  bool is_output(TensorId root) const { return is_output_[root]; }

  // Whether the tensor follows from inputs and constants alone, as labels and masks do.
  bool is_weight_free(TensorId tensor) const { return is_weight_free_[tensor]; }

  bool has_gradient(TensorId tensor) const { return has_gradient_[aliases_[tensor].root]; }
  bool has_backward(const Operator& op) const {
    return has_backward_[graph_.producer_of(op.outputs.front())];
  }
  // Whether the operator's backward pass needs an operand. The inputs are numbered before the
  // outputs.
  bool keeps(const Operator& op, std::size_t operand) const;

 private:
  struct StoredAlias {
    TensorId root = kNoTensor;
    std::uint32_t order = 0;  // In `dimension_orders_`.
  };

  void alias_transpose(OperatorId id);
  void find_gradients();

  const Graph& graph_;
  const Views& views_;
  Interner<std::vector<Layout::Role>> dimension_orders_;
  std::vector<StoredAlias> aliases_;
  Groups<Read> reads_;
  std::vector<bool> is_output_;
  std::vector<bool> is_weight_free_;
  std::vector<bool> has_gradient_;
  std::vector<bool> has_backward_;
};

// Converts a root's layout to the order of dimensions that one of its aliases has.
Layout from_root(const Layout& layout, std::span<const Layout::Role> root_dimensions);

}  // namespace shardwright
