#include "planner/launch/layer_loads.h"

#include <algorithm>
#include <numeric>

#include "cost/step/staging.h"
#include "cost/time/node_totals.h"
#include "planner/pipeline/cut_moves.h"

namespace shardwright {
namespace {

class LoadCounter {
 public:
  LoadCounter(const TimeModel& model, const LayerCuts& cuts, std::span<const Strategy> strategies)
      : model_(model),
        step_(model.step()),
        strategies_(strategies),
        loads_{std::vector<LayerLoad>(cuts.starts().size())},
        changes_(step_.step_count + 1),
        backward_layers_(step_.step_count, cuts.starts().size()) {
    const std::vector<NodeId>& blocks = model.analysis().block_starts();
    Cuts firsts = cuts.starts();
    firsts.push_back(blocks.size() - 1);
    std::vector<NodeId> kernels;
    for (const std::uint32_t block : firsts) kernels.push_back(blocks[block]);
    kernels.pop_back();
    for (NodeId node = 0; node < step_.nodes.size(); ++node) {
      layer_of_node_.push_back(step_.run_of(node, kernels));
    }
    for (std::uint32_t layer = 0; layer < loads_.layers.size(); ++layer) {
      const PassWindows& own =
          windows_.emplace_back(step_, blocks, firsts[layer], firsts[layer + 1]);
      std::fill(backward_layers_.begin() + own.backward_begin,
                backward_layers_.begin() + own.backward_end, layer);
    }
  }

  LayerLoads run() {
    for (NodeId node = 0; node < step_.nodes.size(); ++node) add_node(node);
    for (EdgeId id = 0; id < step_.edges.size(); ++id) add_edge(id);
    std::partial_sum(changes_.begin(), changes_.end(), changes_.begin());
    for (TimePoint point = 0; point < step_.step_count; ++point) {
      if (backward_layers_[point] == loads_.layers.size()) continue;
      LayerLoad& load = loads_.layers[backward_layers_[point]];
      load.backward_bytes = std::max(load.backward_bytes, changes_[point] - load.saved_bytes);
    }
    return std::move(loads_);
  }

 private:
  const Candidate& chosen(NodeId node) const {
    return model_.candidate_of(node, strategies_[node]);
  }

  double state_bytes_of(NodeId node) const {
    Bytes bytes = 0;
    for (const auto& range : step_.node_ranges[node]) {
      if (is_model_state(range.kind)) bytes += bytes_held(chosen(node), range);
    }
    return static_cast<double>(bytes);
  }

  void add_node(NodeId node) {
    const std::uint32_t layer = layer_of_node_[node];
    loads_.layers[layer].add({chosen(node).totals, state_bytes_of(node)});
    for (const auto& range : step_.node_ranges[node]) {
      hold(range, layer, bytes_held(chosen(node), range));
    }
  }

  void add_edge(EdgeId id) {
    const StepGraph::Link edge = step_.edges[id];
    const std::uint32_t layer = layer_of_node_[edge.reader];
    const EdgeCosts& costs = model_.edge_costs(edge.kind);
    const auto [known, is_new] =
        entries_.try_emplace({edge.kind, strategies_[edge.source], strategies_[edge.reader]});
    if (is_new) known->second = costs.bound_at(strategies_[edge.source], strategies_[edge.reader]);
    loads_.layers[layer].totals.add(costs.totals_of(known->second));
    for (const auto& range : step_.edge_ranges[id])
      hold(range, layer, known->second.bytes_held(range));
    if (layer_of_node_[edge.source] != layer) add_crossing(edge, layer);
  }

  void add_crossing(const StepGraph::Link& edge, std::uint32_t layer) {
    const TensorKind kind = model_.graph().tensor(edge.tensor).kind;
    if (kind == TensorKind::parameter && layer_of_node_[edge.source] == 0 &&
        layer + std::size_t{1} == loads_.layers.size()) {
      loads_.tied_weights = {chosen(edge.source).totals, state_bytes_of(edge.source)};
    }
    const std::uint32_t operand = step_.edge_kinds[edge.kind].source_operand;
    const double bytes = bytes_to_send(chosen(edge.source).ports[operand], model_.deployment());
    LayerLoad& load = loads_.layers[layer];
    if (kind != TensorKind::result || bytes <= load.received_bytes) return;
    load.received_bytes = bytes;
    load.sends_gradient_back = step_.kind_of(edge.source).operands[operand].has_gradient;
  }

  // A range counts for the layer in whose backward pass it ends. So a layer's input counts for that
  // layer, and not for the one that made it.
  void hold(const auto& range, std::uint32_t owner, Bytes bytes) {
    if (is_model_state(range.kind) || range.kind == MemoryKind::inputs) return;
    const std::uint32_t layer = backward_layers_[range.end - 1];
    if (layer == loads_.layers.size()) return;
    const bool is_saved = windows_[layer].is_saved(range);
    if (is_saved) loads_.layers[layer].saved_bytes += static_cast<double>(bytes);
    if (!is_saved && layer != owner) return;
    changes_[std::max(range.begin, windows_[layer].backward_begin)] += static_cast<double>(bytes);
    changes_[range.end] -= static_cast<double>(bytes);
  }

  const TimeModel& model_;
  const StepGraph& step_;
  std::span<const Strategy> strategies_;
  LayerLoads loads_;
  std::vector<PassWindows> windows_;  // By layer.
  std::vector<std::uint32_t> layer_of_node_;
  // By time point: the change in the bytes that the running backward pass holds, and whose pass
  // that is. In the forward pass it is the number of layers.
  std::vector<double> changes_;
  std::vector<std::uint32_t> backward_layers_;
  std::map<std::array<std::uint32_t, 3>, EdgeCosts::Entry> entries_;
};

}  // namespace

void LayerLoads::add(const LayerLoads& other) {
  for (std::size_t i = 0; i < layers.size(); ++i) layers[i].add(other.layers[i]);
}

LayerLoads loads_of_plan(const TimeModel& model, const LayerCuts& cuts,
                         std::span<const Strategy> strategies) {
  return LoadCounter(model, cuts, strategies).run();
}

}  // namespace shardwright
