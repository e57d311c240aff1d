#pragma once

#include <vector>

#include "base/signature.h"
#include "cost/step/analysis.h"
#include "cost/step/execution_order.h"

namespace shardwright {

// The kind of each kernel. A model repeats a few layers many times, so a layer that looks like an
// earlier one gets that one's kinds. A kernel outside the named layers counts as a layer by itself.
class KernelKinds {
 public:
  struct Entry {
    // An input of one of the kernel's members.
    struct Input {
      std::size_t member = 0;
      std::uint32_t operand = 0;
    };

    KindId kind = 0;
    NodeId index_in_layer = 0;
    std::vector<Input> first_reads = {};  // As in KernelRule.
  };

  // Collective. New kinds go into `kinds`.
  KernelKinds(const Analysis& analysis, const ExecutionOrder& order, Interner<NodeKind>& kinds,
              const Team& team);

  const Entry& operator[](NodeId kernel) const { return distinct_entries_[entries_[kernel]]; }
  NodeId first_in_layer_of(NodeId kernel) const { return kernel - (*this)[kernel].index_in_layer; }

 private:
  std::vector<Entry> distinct_entries_;  // For the kernels of each distinct layer.
  PackedList entries_;                   // By kernel.
};

// Adds all that the analysis says of a tensor. Interned objects count by their addresses.
void sign_tensor(const Analysis& analysis, TensorId id, Signature& signature);

// Whether the kind is a product of activations with a weight.
bool is_projection(const NodeKind& kind);

}  // namespace shardwright
