#pragma once

#include "cost/step/kernels.h"

namespace shardwright {

// A kernel's members as one nest of loops.
struct KernelRule {
  // Its inputs are the distinct root tensors that the members read, and its outputs the last one's.
  Rule rule;
  std::vector<Dataflow::Read> first_reads;  // Of each input.

  // A member's operands over the same factors, as it sees them.
  struct Member {
    std::vector<Rule::Operand> inputs;
    std::vector<Rule::Operand> outputs;
    // For each input: the kernel's, unless it is made inside or absorbed.
    std::vector<std::optional<std::uint32_t>> kernel_inputs;
  };
  std::vector<Member> members;
};

KernelRule compose(const Kernel& kernel, const Graph& graph, const Views& views,
                   const Dataflow& dataflow, const KernelList& kernels);

// Each once, in rising order.
Rule::Dimension factors_of(std::span<const Rule::Operand> operands);

}  // namespace shardwright
