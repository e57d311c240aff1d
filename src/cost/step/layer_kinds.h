#pragma once

#include <span>
#include <vector>

#include "base/signature.h"
#include "cost/step/analysis.h"
#include "cost/step/execution_order.h"

namespace shardwright {

// Finds the kinds of a layer's kernels. A model repeats a few layers many times, so a layer that
// looks like an earlier one gets that one's kinds.
class LayerKinds {
 public:
  struct KernelKind {
    // An input of one of the kernel's members.
    struct Input {
      std::size_t member = 0;
      std::uint32_t operand = 0;
    };

    KindId kind = 0;
    std::vector<Input> first_reads = {};  // As in KernelRule.
  };

  // New kinds go into `kinds`. The arguments must outlive this.
  LayerKinds(const Analysis& analysis, const ExecutionOrder& order, Interner<NodeKind>& kinds)
      : analysis_(analysis), order_(order), kinds_(kinds) {}

  // For the `count` kernels from `first` on, which are a named layer or one kernel outside any.
  const std::vector<KernelKind>& of(NodeId first, std::size_t count, bool is_named);

 private:
  std::vector<KernelKind> work_out(NodeId first, KernelList::Slice kernels, bool is_named);

  const Analysis& analysis_;
  const ExecutionOrder& order_;
  Interner<NodeKind>& kinds_;
  Memo<std::vector<KernelKind>> known_;
};

// Adds all that the analysis says of a tensor. Interned objects count by their addresses.
void sign_tensor(const Analysis& analysis, TensorId id, Signature& signature);

// Whether the kind is a product of activations with a weight.
bool is_projection(const NodeKind& kind);

}  // namespace shardwright
