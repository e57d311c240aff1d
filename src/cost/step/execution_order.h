#pragma once

#include <optional>
#include <vector>

#include "cost/step/analysis.h"

namespace shardwright {

// The time points at which each kernel runs. Kernel i runs forward at point i, and the backward
// pass takes the kernels in reverse. A layer that can be recomputed also has points for that
// replay, just before its backward pass.
//
// For a pipeline, the backward pass of each block begins with a point at which nothing runs. What
// is alive there is what the block has saved, as opposed to what the next block has.
class ExecutionOrder {
 public:
  // Kernels that are recomputed together.
  struct Span {
    TimePoint first = 0;
    TimePoint end = 0;
    TimePoint replay_begin = 0;

    TimePoint replay_step(TimePoint forward_step) const {
      return replay_begin + (forward_step - first);
    }
  };

  explicit ExecutionOrder(const Analysis& analysis);

  TimePoint forward_step_count() const { return forward_step_count_; }
  TimePoint step_count() const { return step_count_; }
  TimePoint backward_step(TimePoint kernel) const { return backward_steps_[kernel]; }
  // Those points, by block. Empty without a pipeline or a backward pass.
  const std::vector<TimePoint>& backward_starts() const { return backward_starts_; }
  const std::vector<Span>& layers() const { return layers_; }
  // Null if the kernel is never recomputed.
  const Span* layer_of(TimePoint kernel) const {
    const std::optional<std::uint32_t> number = layer_numbers_.find(kernel);
    return number ? &layers_[*number] : nullptr;
  }

 private:
  void find_layers_to_recompute(const Analysis& analysis);
  std::vector<TimePoint> add_backward_pass(const Analysis& analysis);

  TimePoint forward_step_count_;
  TimePoint step_count_;
  std::vector<Span> layers_;
  PackedList layer_numbers_;
  PackedList backward_steps_;
  std::vector<TimePoint> backward_starts_;
};

}  // namespace shardwright
