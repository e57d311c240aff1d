#pragma once

#include <span>

#include "cost/step/step_graph.h"

namespace shardwright {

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
// `uncut` must outlive the result.
StepGraph cut_into_stages(const StepGraph& uncut, std::span<const NodeId> block_starts,
                          const Deployment& deployment);

}  // namespace shardwright
