#pragma once

#include "cost/step/kernels.h"

namespace shardwright {

// A kernel's members as one nest of loops.
struct KernelRule {
  // The rule's inputs are the distinct root tensors that the members read. Its outputs are those of
  // the last member.
  Rule rule;
  // The first read of each of the rule's inputs. They are in the order of members and operands.
  std::vector<Dataflow::Read> first_reads;

  // A member's own operands, written over the kernel's factors.
  struct Member {
    std::vector<Rule::Operand> inputs;
    std::vector<Rule::Operand> outputs;
    // For each input, its number among the kernel's inputs, unless it is made inside or absorbed.
    std::vector<std::optional<std::uint32_t>> kernel_inputs;
  };
  std::vector<Member> members;
};

KernelRule compose(const Kernel& kernel, const Graph& graph, const Views& views,
                   const Dataflow& dataflow, const KernelList& kernels);

}  // namespace shardwright
