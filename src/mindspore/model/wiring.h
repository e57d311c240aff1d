#pragma once

#include <optional>
#include <vector>

#include "model/graph/graph.h"

namespace shardwright::mindspore {

// Which operators the search sees, and which tensors they really read.
class Wiring {
 public:
  struct Read {
    OperatorId reader = 0;
    std::uint32_t input = 0;
  };

  explicit Wiring(const Graph& graph);

  // False for an operator that is folded to a constant, or that only passes its input on.
  bool runs(OperatorId op) const { return runs_[op]; }
  // The tensor that this one is a copy of, through operators that pass their input on, or itself.
  TensorId root_of(TensorId tensor) const { return roots_[tensor]; }
  // The reads of a root tensor as a data input, by the operators that run, in their order.
  const std::vector<Read>& reads_of(TensorId root) const { return reads_[root]; }
  // Whether the tensor is a parameter, or is computed from one.
  bool is_involved(TensorId tensor) const { return is_involved_[tensor]; }

 private:
  std::vector<bool> runs_;
  std::vector<TensorId> roots_;
  std::vector<std::vector<Read>> reads_;
  std::vector<bool> is_involved_;
};

}  // namespace shardwright::mindspore
