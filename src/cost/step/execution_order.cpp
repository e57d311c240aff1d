#include "cost/step/execution_order.h"

#include <span>

namespace shardwright {

ExecutionOrder::ExecutionOrder(const Analysis& analysis)
    : forward_step_count_(std::max<TimePoint>(analysis.kernels.size(), 1)),
      step_count_(forward_step_count_) {
  find_layers_to_recompute(analysis);
  backward_steps_ = PackedList(add_backward_pass(analysis));
}

// Returns each kernel's point in it. All are 0 if there is no backward pass.
std::vector<TimePoint> ExecutionOrder::add_backward_pass(const Analysis& analysis) {
  std::vector<TimePoint> steps(analysis.kernels.size());
  if (analysis.deployment.phase != Phase::training) return steps;
  std::span<const NodeId> block_ends;
  if (analysis.deployment.pipeline.stages > 1) {
    block_ends = std::span(analysis.block_starts()).subspan(1);
  }
  backward_starts_.resize(block_ends.size());
  for (auto kernel = static_cast<TimePoint>(steps.size()); kernel-- > 0;) {
    if (!block_ends.empty() && block_ends.back() == kernel + 1) {
      block_ends = block_ends.first(block_ends.size() - 1);
      backward_starts_[block_ends.size()] = step_count_++;
    }
    if (const Span* layer = layer_of(kernel); layer != nullptr && layer->end == kernel + 1) {
      layers_[layer_numbers_[kernel]].replay_begin = step_count_;
      step_count_ += layer->end - layer->first;
    }
    steps[kernel] = step_count_++;
  }
  return steps;
}

// A kernel without a backward pass is never recomputed. An example is the table of positions that
// the first layer computes for all layers.
void ExecutionOrder::find_layers_to_recompute(const Analysis& analysis) {
  const bool may_recompute =
      analysis.deployment.phase == Phase::training && analysis.deployment.may_recompute_layers();
  std::optional<Layer> current;
  for (TimePoint step = 0; step < analysis.kernels.size(); ++step) {
    std::optional<Layer> layer;
    if (may_recompute && analysis.dataflow.has_backward(analysis.last_of(analysis.kernels[step]))) {
      layer = analysis.layer_of(step);
      if (layer && layer != current) layers_.push_back({step});
      current = layer;
    }
    if (layer) layers_.back().end = step + 1;
    layer_numbers_.push_back(layer ? layers_.size() - 1 : PackedList::kAbsent);
  }
}

}  // namespace shardwright
