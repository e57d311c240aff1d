#include "cost/step/execution_order.h"

#include <span>

namespace shardwright {

ExecutionOrder::ExecutionOrder(const Analysis& analysis)
    : forward_step_count_(std::max<TimePoint>(analysis.kernels.all().size(), 1)),
      step_count_(forward_step_count_),
      layer_numbers_(analysis.kernels.all().size()),
      backward_steps_(layer_numbers_.size()) {
  if (analysis.deployment.phase != Phase::training) return;
  if (analysis.deployment.may_recompute_layers()) find_layers_to_recompute(analysis);
  std::span<const NodeId> block_ends;
  if (analysis.deployment.pipeline.stages > 1) {
    block_ends = std::span(analysis.block_starts()).subspan(1);
  }
  backward_starts_.resize(block_ends.size());
  for (auto kernel = static_cast<TimePoint>(backward_steps_.size()); kernel-- > 0;) {
    if (!block_ends.empty() && block_ends.back() == kernel + 1) {
      block_ends = block_ends.first(block_ends.size() - 1);
      backward_starts_[block_ends.size()] = step_count_++;
    }
    if (const Span* layer = layer_of(kernel); layer != nullptr && layer->end == kernel + 1) {
      layers_[*layer_numbers_[kernel]].replay_begin = step_count_;
      step_count_ += layer->end - layer->first;
    }
    backward_steps_[kernel] = step_count_++;
  }
}

// A kernel without a backward pass is never recomputed. An example is the table of positions that
// the first layer computes for all layers.
void ExecutionOrder::find_layers_to_recompute(const Analysis& analysis) {
  std::optional<Layer> current;
  for (TimePoint step = 0; step < layer_numbers_.size(); ++step) {
    const Kernel& kernel = analysis.kernels.all()[step];
    if (!analysis.dataflow.has_backward(analysis.last_of(kernel))) continue;
    const std::optional<Layer> layer = analysis.layer_of(kernel);
    if (layer && layer != current) layers_.push_back({step});
    current = layer;
    if (!layer) continue;
    layers_.back().end = step + 1;
    layer_numbers_[step] = layers_.size() - 1;
  }
}

}  // namespace shardwright
