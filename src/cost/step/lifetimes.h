#pragma once

#include <optional>

#include "cost/step/step_graph.h"

// When the nodes and edges of a step hold what.
namespace shardwright {

// A node that needs a tensor, and when.
struct TensorUse {
  StepGraph::Place place;
  TimePoint begin = 0;
  TimePoint end = 0;
  std::optional<TimePoint> gradient_step = {};  // When it sends the tensor's gradient back.
  const ExecutionOrder::Span* layer = nullptr;  // The layer that it can be recomputed with.

  // Whether the backward pass needs the tensor.
  bool is_kept(const ExecutionOrder& order) const { return end > order.forward_step_count(); }
};

// When a kernel needs one of its inputs or outputs.
TensorUse use_by_kernel(const StepGraph& step, StepGraph::Place place);

// The operand of a kernel that a tensor is the result in, unless it never reaches memory.
std::optional<StepGraph::Place> place_of_result(const Analysis& analysis, const StepGraph& step,
                                                TensorId tensor);

// Lets the step work out its live ranges when they are asked for. Neither argument may be moved or
// destroyed while the step or a copy of it is in use.
void add_live_ranges(const Analysis& analysis, StepGraph& step);

}  // namespace shardwright
