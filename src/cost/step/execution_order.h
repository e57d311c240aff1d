#pragma once

#include <optional>
#include <vector>

#include "cost/step/analysis.h"

namespace shardwright {

// The steps at which each kernel runs. The i-th runs forward at step i, and the backward pass takes
// them in reverse. A layer that can be recomputed has steps for that just before its backward pass.
class Schedule {
 public:
  // Kernels that are recomputed together.
  struct Span {
    Step first = 0;
    Step end = 0;
    Step replay_begin = 0;

    Step replay_step(Step forward_step) const { return replay_begin + (forward_step - first); }
  };

  explicit Schedule(const Analysis& analysis);

  Step forward_step_count() const { return forward_step_count_; }
  Step step_count() const { return step_count_; }
  Step backward_step(Step kernel) const { return backward_steps_[kernel]; }
  // Null if the kernel is never recomputed.
  const Span* layer_of(Step kernel) const {
    return layer_numbers_[kernel] ? &layers_[*layer_numbers_[kernel]] : nullptr;
  }

 private:
  void find_layers_to_recompute(const Analysis& analysis);

  Step forward_step_count_;
  Step step_count_;
  std::vector<Span> layers_;
  std::vector<std::optional<std::uint32_t>> layer_numbers_;
  std::vector<Step> backward_steps_;
};

}  // namespace shardwright
