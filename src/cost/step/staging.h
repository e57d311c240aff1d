#pragma once

#include <span>

#include "cost/step/step_graph.h"

namespace shardwright {

// For each node, which run of kernels it belongs to. `starts` has the first kernel of each run, and
// then the number of kernels. A result goes with its producer, and a weight or an input with its
// first reader. An edge goes with its reader.
std::vector<std::uint32_t> runs_of_nodes(const StepGraph& step, std::span<const NodeId> starts);

// The time points of the two passes through a run of blocks, in a step that has not been cut.
struct PassWindows {
  PassWindows(const StepGraph& step, std::span<const NodeId> block_starts, std::size_t first_block,
              std::size_t end_block);

  // Whether the range goes on from the forward pass to the backward pass. Then each micro-batch in
  // flight has its own copy.
  bool is_saved(const auto& live_range) const {
    return live_range.begin <= forward_end && live_range.end > backward_begin &&
           backward_begin < backward_end;
  }

  TimePoint forward_begin;
  TimePoint forward_end;
  TimePoint backward_begin = 0;
  TimePoint backward_end = 0;
};

// Weights, their gradients and the optimizer's state.
constexpr bool is_model_state(MemoryKind kind) {
  return kind == MemoryKind::weights || kind == MemoryKind::gradients ||
         kind == MemoryKind::optimizer;
}

// The step as a pipeline runs it. The nodes and edges stay. The time points become those of each
// stage's fullest moments, one stage after the other, so that one memory limit holds for them all.
StepGraph cut_into_stages(StepGraph step, std::span<const NodeId> block_starts,
                          const Deployment& deployment);

}  // namespace shardwright
