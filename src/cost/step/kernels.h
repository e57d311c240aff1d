#pragma once

#include <span>
#include <vector>

#include "cost/step/dataflow.h"

namespace shardwright {

struct Analysis;

// Operators that run as one. Only the last operator's results reach memory.
struct Kernel {
  enum class Sort : std::uint8_t {
    single,
    chain,      // Elementwise operators, reductions and views, as in a norm or an activation.
    attention,  // Two products around a softmax, with what prepares their operands.
    experts,    // Products with each token's own weights, and what lies between them.
  };

  Sort sort = Sort::single;
  std::vector<OperatorId> members;  // In the order of the graph.
};

// Groups a graph's operators into the fused kernels that frameworks really run.
class KernelList {
 public:
  explicit KernelList(const Analysis& analysis);

  // The kernels are in the order of their last members. An operator that only builds a mask is in
  // no kernel.
  const std::vector<Kernel>& all() const { return kernels_; }
  std::optional<std::uint32_t> number_of(OperatorId member) const { return numbers_[member]; }
  // Whether a member does without this input: a mask that attention works out as it goes, or a
  // constant that is part of the kernel's code.
  bool absorbs(Dataflow::Read read) const;

 private:
  friend class KernelFinder;

  const Graph* graph_;
  std::vector<Kernel> kernels_;
  std::vector<std::optional<std::uint32_t>> numbers_;  // For each operator.
  std::vector<bool> reads_scores_;                     // For each operator.
  std::vector<bool> is_mask_;                          // For each tensor.
};

// If the operator is an expert's product or lookup: the input that stacks all experts' weights.
std::optional<std::uint32_t> stacked_weights_of(const Graph& graph, const Operator& op);

}  // namespace shardwright
