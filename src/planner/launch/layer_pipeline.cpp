#include "planner/launch/layer_pipeline.h"

#include <algorithm>
#include <cmath>

#include "cost/time/node_totals.h"

namespace shardwright {

LayerPipeline::LayerPipeline(LayerLoads loads, std::int64_t stage_devices, std::uint32_t stages,
                             const Deployment& deployment)
    : loads_(std::move(loads)),
      deployment_(deployment),
      stages_(stages),
      network_(Mesh({{"stage", stage_devices}}), deployment.cluster, stages) {
  loads_before_.reserve(layers().size() + 1);
  for (const LayerLoad& layer : layers()) {
    loads_before_.push_back(loads_before_.back());
    loads_before_.back().add(layer);
    seconds_before_.push_back(seconds_before_.back() + layer.seconds());
  }
  if (stages == 1) return;
  compare_layers();
  find_least_receiving();
}

// A layer that is nearly as large as the median one counts as usual too, and lowers the usual load
// to its own. The first and the last layer often differ from the rest by a little.
void LayerPipeline::compare_layers() {
  constexpr double kNearly = 0.98;
  const std::span<const LayerLoad> inner = std::span(layers()).subspan(1, layers().size() - 2);
  std::vector<const LayerLoad*> order;
  for (const LayerLoad& layer : inner) order.push_back(&layer);
  const auto median = order.begin() + std::ssize(order) / 2;
  std::ranges::nth_element(order, median, {}, &LayerLoad::seconds);
  const auto lower = [](LayerLoad& least, const LayerLoad& layer) {
    least.totals = {std::min(least.seconds(), layer.seconds())};
    least.state_bytes = std::min(least.state_bytes, layer.state_bytes);
    least.saved_bytes = std::min(least.saved_bytes, layer.saved_bytes);
  };
  usual_ = least_ = **median;
  for (const LayerLoad& layer : inner) {
    lower(least_, layer);
    if (layer.seconds() < kNearly * (*median)->seconds() ||
        layer.state_bytes < kNearly * (*median)->state_bytes) {
      continue;
    }
    lower(usual_, layer);
    ++usual_count_;
  }
}

void LayerPipeline::find_least_receiving() {
  const auto later = std::span(layers()).subspan(1);
  const double bytes = std::ranges::min(later, {}, &LayerLoad::received_bytes).received_bytes;
  double seconds = std::numeric_limits<double>::infinity();
  for (std::uint32_t stage = 1; stage < stages_; ++stage) {
    seconds = std::min(seconds, network_.send_seconds(bytes, stage - 1, stage));
  }
  const bool has_gradient = std::ranges::all_of(later, &LayerLoad::sends_gradient_back);
  if (bytes > 0) least_receiving_ = totals_of_send(seconds, has_gradient, deployment_);
}

Load LayerPipeline::copies_for(const ScheduleFacts& facts) const {
  return facts.stage_of_head() == 0 ? Load() : loads_.tied_weights;
}

Load LayerPipeline::load_of(std::uint32_t first, std::uint32_t end) const {
  Load load = loads_before_[end];
  load.add(loads_before_[first], -1);
  return load;
}

Totals LayerPipeline::receiving(std::uint32_t layer, std::uint32_t from_stage,
                                std::uint32_t to_stage) const {
  const LayerLoad& load = layers()[layer];
  if (load.received_bytes == 0) return {};
  return totals_of_send(network_.send_seconds(load.received_bytes, from_stage, to_stage),
                        load.sends_gradient_back, deployment_);
}

double LayerPipeline::least_seconds(std::int64_t micro_batches) const {
  const Totals& totals = total().totals;
  if (total().state_bytes + total().saved_bytes > stages_ * memory_limit()) {
    return std::numeric_limits<double>::infinity();
  }
  const double mean =
      std::max(seconds_before_.back(), totals.forward_traffic + totals.backward_traffic) / stages_;
  const double fullest = std::ceil(static_cast<double>(usual_count_) / stages_) * usual_.seconds();
  return static_cast<double>(micro_batches) * std::max(mean, fullest) + totals.update / stages_;
}

}  // namespace shardwright
