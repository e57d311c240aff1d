#include "cost/step/blocks.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <span>

#include "cost/step/analysis.h"
#include "model/analysis/repetition.h"
#include "model/tuning/frozen_weights.h"

namespace shardwright {
namespace {

// The place just before a kernel, and what a cut there would have to send.
struct CutPlace {
  NodeId kernel = 0;
  std::int32_t activations = 0;  // How many tensors that depend on weights.
  double bytes = 0;              // Of all tensors.
  bool is_inside_layer = false;
  bool is_beside_layer = false;

  std::pair<std::int32_t, double> width() const { return {activations, bytes}; }
};

class BlockFinder {
 public:
  explicit BlockFinder(const Analysis& analysis)
      : analysis_(analysis), kernels_(analysis.kernels), places_(kernels_.size() + 1) {
    for (NodeId kernel = 0; kernel < places_.size(); ++kernel) places_[kernel].kernel = kernel;
    measure_widths();
    mark_layers();
  }

  // The narrowest place between each two heavy kernels that are not in one layer.
  std::vector<CutPlace> run() const {
    std::vector<CutPlace> found;
    std::optional<NodeId> previous;
    for (NodeId kernel = 0; kernel < kernels_.size(); ++kernel) {
      if (!is_heavy(kernel)) continue;
      if (const auto place = previous ? narrowest_between(*previous, kernel) : std::nullopt) {
        found.push_back(*place);
      }
      previous = kernel;
    }
    return found;
  }

 private:
  bool is_heavy(NodeId kernel) const {
    return !is_weight_free(kernel) &&
           std::ranges::any_of(kernels_[kernel].members, [&](OperatorId id) {
             const Work work = analysis_.graph.operators()[id].type->work;
             return work == Work::contraction || work == Work::attention || work == Work::lookup;
           });
  }

  bool is_weight_free(NodeId kernel) const {
    return analysis_.dataflow.is_weight_free(analysis_.last_of(kernels_[kernel]).outputs.front());
  }

  void measure_widths() {
    for (NodeId kernel = 0; kernel < kernels_.size(); ++kernel) {
      for (const TensorId id : analysis_.last_of(kernels_[kernel]).outputs) {
        NodeId last_reader = kernel;
        for (const Dataflow::Read read : analysis_.dataflow.reads_of(id)) {
          last_reader = std::max(last_reader, analysis_.kernels.number_of(read.reader).value_or(0));
        }
        const Tensor& tensor = analysis_.graph.tensor(id);
        for (const auto& [place, sign] : {std::pair{kernel + 1, 1}, {last_reader + 1, -1}}) {
          places_[place].activations += is_weight_free(kernel) ? 0 : sign;
          places_[place].bytes +=
              sign * (tensor.type.bits / 8.0) * static_cast<double>(element_count(tensor.shape));
        }
      }
    }
    for (std::size_t i = 1; i < places_.size(); ++i) {
      places_[i].activations += places_[i - 1].activations;
      places_[i].bytes += places_[i - 1].bytes;
    }
  }

  // As for recomputation, a kernel without a backward pass does not interrupt a layer. In
  // inference, or behind frozen weights, whole layers have none, so weight-free kernels stand in.
  void mark_layers() {
    const auto has_backward = [&](const Kernel& kernel) {
      return analysis_.dataflow.has_backward(analysis_.last_of(kernel));
    };
    const bool trains_all =
        std::ranges::any_of(kernels_, has_backward) && !has_frozen_weights(analysis_.graph);
    const Layers& named = analysis_.layers();
    std::optional<Layer> current;
    NodeId last = 0;
    is_in_layer_.resize(kernels_.size());
    for (NodeId kernel = 0; kernel < kernels_.size(); ++kernel) {
      if (trains_all ? !has_backward(kernels_[kernel]) : is_weight_free(kernel)) continue;
      const bool is_loss = analysis_.last_of(kernels_[kernel]).known_type() == kCrossEntropy;
      const auto layer = is_loss ? std::nullopt : named[kernels_[kernel].members.back()];
      for (NodeId place = last + 1; place <= kernel; ++place) {
        places_[place].is_inside_layer = layer && layer == current;
        places_[place].is_beside_layer = layer != current;
      }
      is_in_layer_[kernel] = layer.has_value();
      current = layer;
      last = kernel;
    }
  }

  // Of equally narrow places this takes the last, so an activation function stays with its product.
  // After the last layer it takes the first, so the final norm goes with the head.
  std::optional<CutPlace> narrowest_between(NodeId first, NodeId second) const {
    const bool takes_first = is_in_layer_[first] && !is_in_layer_[second];
    std::optional<CutPlace> best;
    for (const CutPlace& place : std::span(places_).subspan(first + 1, second - first)) {
      if (place.is_inside_layer) continue;
      if (!best || place.width() < best->width() ||
          (place.width() == best->width() && !takes_first)) {
        best = place;
      }
    }
    return best;
  }

  const Analysis& analysis_;
  const KernelList& kernels_;
  std::vector<CutPlace> places_;
  std::vector<bool> is_in_layer_;
};

// In a transformer without names, this leaves the places where only the residual stream is alive.
std::vector<CutPlace> local_minima(std::span<const CutPlace> places) {
  std::vector<CutPlace> kept;
  for (std::size_t i = 0; i < places.size(); ++i) {
    const auto is_narrower = [&](std::size_t other) {
      return other < places.size() && places[other].activations < places[i].activations;
    };
    if (places[i].is_beside_layer || (!is_narrower(i - 1) && !is_narrower(i + 1))) {
      kept.push_back(places[i]);
    }
  }
  return kept;
}

}  // namespace

Blocks find_blocks(const Analysis& analysis) {
  constexpr std::size_t kFewPlaces = 16;
  std::vector<CutPlace> places = BlockFinder(analysis).run();
  if (places.size() > kFewPlaces) places = local_minima(places);
  Blocks blocks{{0}, {0}};
  for (const CutPlace& place : places) blocks.segment_starts.push_back(place.kernel);
  const std::size_t stride = (places.size() + kMostBlocks - 2) / (kMostBlocks - 1);
  for (std::size_t i = 0; i < places.size(); i += stride) {
    const auto run = std::span(places).subspan(i, std::min(stride, places.size() - i));
    blocks.starts.push_back(std::ranges::min_element(run, {}, &CutPlace::width)->kernel);
  }
  blocks.starts.push_back(static_cast<NodeId>(analysis.kernels.size()));
  blocks.segment_starts.push_back(blocks.starts.back());
  return blocks;
}

}  // namespace shardwright
