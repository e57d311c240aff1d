#include "cost/step/attended_keys.h"

#include <algorithm>

#include "model/ops/score_band.h"

namespace shardwright {
namespace {

constexpr std::size_t kInputsBeforeMask = 3;

double length_of_sequence(const Shape& shape) { return static_cast<double>(shape.end()[-2]); }

// Whether the keys are a cache, of which a last input says how much each sample uses.
bool has_sample_lengths(const Graph& graph, const Operator& op) {
  const Tensor& last = graph.tensor(op.inputs.back());
  return last.shape.size() == 1 && last.type == kInt64;
}

ScoreBand band_of_attention(const Graph& graph, const Operator& op) {
  const auto length = [&](std::size_t input) {
    return length_of_sequence(graph.tensor(op.inputs[input]).shape);
  };
  const std::optional<std::size_t> past_keys = past_keys_of(graph, op);
  const double past = past_keys ? length(*past_keys) : 0;
  ScoreBand band{.queries = length(0), .keys = past + length(1)};
  // The lengths are data, so the cache is taken to be full.
  const double offset = has_sample_lengths(graph, op) ? band.earlier_keys() : past;
  band.narrow(offset, graph.attribute_of(op, "left_window_size", -1),
              graph.attribute_of(op, "right_window_size", -1));
  // The "window" of a config.json includes the query's own position.
  if (graph.attribute_of(op, "is_causal", 0) != 0) {
    band.narrow(offset, graph.attribute_of(op, "window", 0) - 1, 0);
    band.chunk = static_cast<double>(graph.attribute_of(op, "chunk", 0));
  }
  return band;
}

std::vector<const Tensor*> causal_masks_of(const Graph& graph, const Kernel& kernel) {
  std::vector<const Tensor*> masks;
  for (const OperatorId member : kernel.members) {
    for (const TensorId id : graph.operators()[member].inputs) {
      if (graph.tensor(id).is_causal_mask) masks.push_back(&graph.tensor(id));
    }
  }
  return masks;
}

// A softmax runs over the keys, and they are all that it cannot split.
double keys_of_softmax(const Rule& rule) {
  double keys = 1;
  for (const Rule::Factor& factor : rule.factors) {
    if (!factor.is_splittable) keys *= static_cast<double>(factor.size);
  }
  return keys;
}

// Where attention is written out, only a mask tells the queries from the heads and the batch.
ScoreBand band_before_masks(const Graph& graph, const Kernel& kernel, const Tensor* mask) {
  ScoreBand band;
  for (const OperatorId member : kernel.members) {
    const Operator& op = graph.operators()[member];
    if (op.type->work == Work::attention) return band_of_attention(graph, op);
    if (op.known_type() == "Softmax") band.keys = keys_of_softmax(graph.rule_of(op));
  }
  if (mask != nullptr && mask->shape.size() > 1) band.queries = length_of_sequence(mask->shape);
  return band;
}

AttendedKeys count_attended_keys(const Graph& graph, const Kernel& kernel) {
  const std::vector<const Tensor*> masks = causal_masks_of(graph, kernel);
  ScoreBand band = band_before_masks(graph, kernel, masks.empty() ? nullptr : masks.front());
  if (band.queries * band.keys == 0) return {};
  for (const Tensor* mask : masks) band.narrow(band.earlier_keys(), mask->window - 1, 0);
  const double per_query = band.pair_count() / band.queries;
  return {per_query / band.keys, per_query};
}

// Takes the scores to be a square, as long as the first input's sequence.
double share_of_square(const Analysis& analysis, const Kernel& kernel) {
  const Graph& graph = analysis.graph;
  bool is_causal = !causal_masks_of(graph, kernel).empty();
  double window = 0;
  double chunk = 0;
  for (const OperatorId member : kernel.members) {
    const Operator& op = graph.operators()[member];
    is_causal = is_causal || graph.attribute_of(op, "is_causal", 0) != 0;
    window = std::max(window, static_cast<double>(graph.attribute_of(op, "window", 0)));
    chunk = std::max(chunk, static_cast<double>(graph.attribute_of(op, "chunk", 0)));
  }
  if (!is_causal) return 1;
  const auto length = static_cast<double>(analysis.batching.sequence_length());
  if (chunk > 0) return std::min(chunk / length, 1.0) / 2;
  const double reach = window > 0 && window < length ? window / length : 1;
  return reach - reach * reach / 2;
}

}  // namespace

AttendedKeys attended_keys(const Analysis& analysis, const Kernel& attention) {
  return analysis.deployment.rules().counts_attended_pairs
             ? count_attended_keys(analysis.graph, attention)
             : AttendedKeys{.share = share_of_square(analysis, attention)};
}

// An operator does not list its absent inputs. But of the optional ones, only a mask can also have
// four dimensions, and it comes first.
std::optional<std::size_t> past_keys_of(const Graph& graph, const Operator& attention) {
  const auto has_four_dimensions = [&](std::size_t input) {
    return graph.tensor(attention.inputs[input]).shape.size() == 4;
  };
  for (std::size_t values = attention.inputs.size() - 1; values > kInputsBeforeMask; --values) {
    if (has_four_dimensions(values) && has_four_dimensions(values - 1)) return values - 1;
  }
  return std::nullopt;
}

}  // namespace shardwright
