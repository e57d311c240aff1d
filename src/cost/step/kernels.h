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
  PackedList::Slice members;  // In the order of the graph.
};

// Groups a graph's operators into the fused kernels that frameworks really run. The kernels are in
// the order of their last members. An operator that only builds a mask is in no kernel.
class KernelList : public IndexedList<KernelList, Kernel> {
 public:
  explicit KernelList(const Analysis& analysis);

  std::size_t size() const { return sorts_.size(); }
  [[gnu::always_inline]] Kernel operator[](std::size_t number) const {
    return {static_cast<Kernel::Sort>(sorts_[number]), members_[number]};
  }
  std::optional<std::uint32_t> number_of(OperatorId member) const { return numbers_.find(member); }
  // Whether a member does without this input: a mask that attention works out as it goes, or a
  // constant that is part of the kernel's code.
  bool absorbs(Dataflow::Read read) const;

 private:
  friend class KernelFinder;

  const Graph* graph_;
  PackedList sorts_;
  PackedGroups members_;
  PackedList numbers_;              // For each operator.
  std::vector<bool> reads_scores_;  // For each operator.
  std::vector<bool> is_mask_;       // For each tensor.
};

// If the operator is an expert's product or lookup: the input that stacks all experts' weights.
std::optional<std::uint32_t> stacked_weights_of(const Graph& graph, const Operator& op);

}  // namespace shardwright
