#pragma once

#include <vector>

#include "layout/layout.h"
#include "model/analysis/views.h"
#include "model/graph/graph.h"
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

  // All reads, in the order of the tensors that they read.
  class ReadList : public IndexedList<ReadList, Read> {
   public:
    std::size_t size() const { return readers.size(); }
    Read operator[](std::size_t index) const { return {readers[index], operands[index]}; }

    PackedList readers;
    PackedList operands;
  };
  using Reads = ReadList::Slice;

  Dataflow(const Graph& graph, const Views& views, Phase phase);

  bool runs(const Operator& op) const;
  Alias alias_of(TensorId tensor) const {
    return {root_of(tensor), dimension_orders_[orders_[tensor]]};
  }
  TensorId root_of(TensorId tensor) const { return roots_[tensor]; }
  // A root is a tensor that is not a Transpose's result. Its reads are in the order of the
  // operators.
  Reads reads_of(TensorId root) const {
    return reads_.slice(first_reads_[root], first_reads_[root + 1]);
  }
  bool is_output(TensorId root) const { return is_output_[root]; }

  // Whether the tensor follows from inputs and constants alone, as labels and masks do.
  bool is_weight_free(TensorId tensor) const { return is_weight_free_[tensor]; }

  bool has_gradient(TensorId tensor) const { return has_gradient_[roots_[tensor]]; }
  bool has_backward(const Operator& op) const { return has_backward_[op.id]; }
  // Whether the operator's backward pass needs an operand. The inputs are numbered before the
  // outputs.
  bool keeps(const Operator& op, std::size_t operand) const;

 private:
  void add_alias_of_transpose(const Operator& op);
  void find_reads();
  void find_gradients();

  const Graph& graph_;
  const Views& views_;
  Interner<std::vector<Layout::Role>> dimension_orders_;
  ReadList reads_;
  // These three are by tensor.
  PackedList roots_;
  PackedList orders_;       // In `dimension_orders_`.
  PackedList first_reads_;  // In `reads_`, with one more for the end.
  std::vector<bool> is_output_;
  std::vector<bool> is_weight_free_;
  std::vector<bool> has_gradient_;
  std::vector<bool> has_backward_;
};

// Converts a root's layout to the order of dimensions that one of its aliases has.
Layout from_root(const Layout& layout, std::span<const Layout::Role> root_dimensions);

}  // namespace shardwright
