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

struct KernelTraits {
  bool is_heavy = false;
  bool is_weight_free = false;
  bool has_backward = false;
};

// What the cuts depend on, for a stretch of the kernels.
struct KernelSurvey {
  std::vector<KernelTraits> traits;
  // These three are by result.
  PackedList results, producers, last_readers;

  void add(const Analysis& analysis, NodeId number) {
    const Kernel kernel = analysis.kernels[number];
    const Operator last = analysis.last_of(kernel);
    const bool is_weight_free = analysis.dataflow.is_weight_free(last.outputs.front());
    const bool multiplies_or_looks_up = std::ranges::any_of(kernel.members, [&](OperatorId id) {
      const Work work = analysis.graph.operators()[id].type->work;
      return work == Work::contraction || work == Work::attention || work == Work::lookup;
    });
    traits.push_back({multiplies_or_looks_up && !is_weight_free, is_weight_free,
                      analysis.dataflow.has_backward(last)});
    for (const TensorId id : last.outputs) {
      NodeId last_reader = number;
      for (const Dataflow::Read read : analysis.dataflow.reads_of(id)) {
        last_reader = std::max(last_reader, analysis.kernels.number_of(read.reader).value_or(0));
      }
      results.push_back(id);
      producers.push_back(number);
      last_readers.push_back(last_reader);
    }
  }

  static auto fields(auto& self) {
    return std::tie(self.traits, self.results, self.producers, self.last_readers);
  }
};

class BlockFinder {
 public:
  // Collective.
  BlockFinder(const Analysis& analysis, const Team& team)
      : analysis_(analysis), places_(analysis.kernels.size() + 1) {
    const auto survey = [&](NodeId first, NodeId end) {
      KernelSurvey found;
      for (NodeId kernel = first; kernel < end; ++kernel) found.add(analysis, kernel);
      return found;
    };
    team.for_each_stretch(analysis.kernels.size(), survey,
                          [&](const KernelSurvey& found) { take_in(found); });
    for (NodeId kernel = 1; kernel < places_.size(); ++kernel) {
      places_[kernel].kernel = kernel;
      places_[kernel].activations += places_[kernel - 1].activations;
      places_[kernel].bytes += places_[kernel - 1].bytes;
    }
    mark_layers();
  }

  // The narrowest place between each two heavy kernels that are not in one layer.
  std::vector<CutPlace> run() const {
    std::vector<CutPlace> found;
    std::optional<NodeId> previous;
    for (NodeId kernel = 0; kernel < traits_.size(); ++kernel) {
      if (!traits_[kernel].is_heavy) continue;
      if (const auto place = previous ? narrowest_between(*previous, kernel) : std::nullopt) {
        found.push_back(*place);
      }
      previous = kernel;
    }
    return found;
  }

 private:
  // Notes how the width changes at each place.
  void take_in(const KernelSurvey& survey) {
    traits_.insert(traits_.end(), survey.traits.begin(), survey.traits.end());
    for (std::size_t i = 0; i < survey.results.size(); ++i) {
      const NodeId producer = survey.producers[i];
      const Tensor& tensor = analysis_.graph.tensor(survey.results[i]);
      const double bytes =
          (tensor.type.bits / 8.0) * static_cast<double>(element_count(tensor.shape));
      for (const auto& [place, sign] :
           {std::pair{producer + 1, 1}, {survey.last_readers[i] + 1, -1}}) {
        places_[place].activations += traits_[producer].is_weight_free ? 0 : sign;
        places_[place].bytes += sign * bytes;
      }
    }
  }

  // As for recomputation, a kernel without a backward pass does not interrupt a layer. In
  // inference, or behind frozen weights, whole layers have none, so weight-free kernels stand in.
  void mark_layers() {
    const bool trains_all = std::ranges::any_of(traits_, &KernelTraits::has_backward) &&
                            !has_frozen_weights(analysis_.graph);
    std::optional<Layer> current;
    NodeId last = 0;
    is_in_layer_.resize(traits_.size());
    for (NodeId kernel = 0; kernel < traits_.size(); ++kernel) {
      if (trains_all ? !traits_[kernel].has_backward : traits_[kernel].is_weight_free) continue;
      const std::optional<Layer> layer = analysis_.layer_of(kernel);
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
  std::vector<KernelTraits> traits_;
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

Blocks find_blocks(const Analysis& analysis, const Team& team) {
  constexpr std::size_t kFewPlaces = 16;
  std::vector<CutPlace> places = BlockFinder(analysis, team).run();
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
