#include "cost/step/lifetimes.h"

#include <algorithm>
#include <boost/container/small_vector.hpp>

namespace shardwright {
namespace {

template <class What>
void add_live_range(std::vector<LiveRange<What>>& live_ranges, LiveRange<What> live_range) {
  if (live_range.begin < live_range.end) live_ranges.push_back(live_range);
}

// If a layer is recomputed, a tensor that only this layer reads is freed at the layer's end, and
// comes back during the replay.
template <class What>
void add_activation(std::vector<LiveRange<What>>& live_ranges, What what, TimePoint begin,
                    TimePoint end, const ExecutionOrder::Span* layer) {
  const auto add = [&](TimePoint from, TimePoint to, When when) {
    add_live_range(live_ranges, {from, to, what, MemoryKind::activations, when});
  };
  if (layer == nullptr || begin > layer->end) return add(begin, end, When::always);
  add(begin, std::min(end, layer->end), When::always);
  if (end <= layer->end)
    return add(layer->replay_step(begin), layer->replay_step(end), When::if_recomputed);
  add(layer->end, layer->replay_step(begin), When::if_stored);
  add(layer->replay_step(begin), end, When::always);
}

// An input or a result, on its way to its readers.
struct Supply {
  TimePoint source_end = 0;  // Until this point the node that the readers take it from has it.
  const ExecutionOrder::Span* own_layer = nullptr;  // Set if it is made and read in one layer only.
  bool is_regathered = false;

  // The end of the replay that needs the tensor, if it cannot be resharded from its source again.
  std::optional<TimePoint> needed_for_replay_until(const TensorUse& use) const {
    const TimePoint replay_end = use.layer == nullptr ? 0 : use.layer->replay_step(use.begin) + 1;
    if (own_layer != nullptr || source_end >= replay_end) return std::nullopt;
    return replay_end;
  }
};

// A kernel's result: what its producer holds, and the holder that several readers share, if any.
struct HeldResult {
  StepGraph::Demand demand;
  TensorUse producer;
  std::optional<TensorUse> holder = {};
  const ExecutionOrder::Span* own_layer = nullptr;

  Supply from_producer() const { return {producer.end, own_layer, demand.is_regathered}; }
  Supply to_readers() const {
    return {holder ? holder->end : producer.end, own_layer, demand.is_regathered};
  }
};

HeldResult held_result(const Analysis& analysis, const StepGraph& step, TensorId tensor) {
  HeldResult result{step.demands[tensor],
                    use_by_kernel(step, place_of_result(analysis, step, tensor).value())};
  const StepGraph::Demand& demand = result.demand;
  TensorUse& producer = result.producer;
  if (demand.is_within_layer) result.own_layer = producer.layer;
  const StepGraph::Place place = step.places[tensor].value();
  if (place.node >= step.kernel_count && !step.kind_of(place.node).is_waypoint) {
    const TimePoint least_end =
        analysis.dataflow.is_output(tensor) ? step.order.forward_step_count() : producer.begin + 1;
    result.holder = {place, producer.begin, std::max(least_end, demand.end), producer.gradient_step,
                     result.own_layer};
    if (demand.is_regathered) producer.end = std::max(producer.end, result.holder->end);
  } else if (demand.end > 0) {
    producer.end =
        std::max(producer.end, demand.is_regathered ? demand.end : demand.last_reader + 1);
  }
  return result;
}

class NodeLifetimes {
 public:
  NodeLifetimes(const Analysis& analysis, const StepGraph& step, std::vector<NodeRange>& ranges)
      : analysis_(analysis), graph_(analysis.graph), step_(step), ranges_(ranges) {}

  void add(NodeId node) { return node < step_.kernel_count ? add_kernel(node) : add_holder(node); }

 private:
  void add_kernel(NodeId node) {
    const NodeKind& kind = step_.kind_of(node);
    const auto last_operand = static_cast<std::uint32_t>(kind.operands.size() - 1);
    hold_inner_tensors(kind, use_by_kernel(step_, {node, last_operand}));
    hold_inputs(node);
    for (const TensorId id : graph_.operators()[step_.nodes[node].subject].outputs) {
      if (graph_.tensor(id).kind == TensorKind::result) hold_result(id);
    }
  }

  void add_holder(NodeId node) {
    const TensorId tensor = step_.nodes[node].subject;
    const TensorKind kind = graph_.tensor(tensor).kind;
    if (kind == TensorKind::input) hold_throughout(0, MemoryKind::inputs);
    if (kind == TensorKind::parameter) hold_weight(tensor);
    if (kind == TensorKind::result && !step_.kind_of(node).is_waypoint) hold_shared_result(tensor);
  }

  void hold(std::uint32_t what, MemoryKind kind, TimePoint begin, TimePoint end,
            When when = When::always) {
    add_live_range(ranges_, {begin, end, what, kind, when});
  }

  void hold_throughout(std::uint32_t what, MemoryKind kind) {
    hold(what, kind, 0, step_.step_count);
  }

  void hold_gradient(const TensorUse& use, std::optional<TimePoint> begin) {
    if (!use.gradient_step || !begin) return;
    hold(use.place.operand, MemoryKind::buffers, *begin, *use.gradient_step + 1);
  }

  void hold_inner_tensors(const NodeKind& kind, const TensorUse& result) {
    const Deployment& deployment = analysis_.deployment;
    const TimePoint end = result.gradient_step.value_or(result.begin) + 1;
    if (kind.is_loss) return hold(kInnerTensors, MemoryKind::buffers, result.begin, end);
    const bool has_scores = kind.work == Work::attention && deployment.stack.has_eager_attention;
    if (!kind.experts && !has_scores) return;
    const bool lasts = !has_scores || deployment.recompute != Recompute::selective;
    add_activation(ranges_, kInnerTensors, result.begin, lasts ? end : result.begin + 1,
                   result.layer);
    // The experts' results and gradients need a second buffer during their all-to-alls.
    if (kind.experts) {
      add_activation(ranges_, result.place.operand, result.begin, result.begin + 1, result.layer);
      hold_gradient(result, end - 1);
    }
    if (result.gradient_step) hold(kInnerTensors, MemoryKind::buffers, end - 1, end);
  }

  // This goes tensor by tensor, since the order of the ranges is part of a checkpoint's
  // fingerprint.
  void hold_inputs(NodeId node) {
    boost::container::small_vector<std::pair<TensorId, std::uint32_t>, 8> inputs;
    for (const TensorId id : step_.kernel_inputs[node]) inputs.emplace_back(id, inputs.size());
    std::sort(inputs.begin(), inputs.end());
    for (auto next = inputs.begin(); next != inputs.end();) {
      const TensorId tensor = next->first;
      boost::container::small_vector<TensorUse, 2> uses;
      for (; next != inputs.end() && next->first == tensor; ++next) {
        uses.push_back(use_by_kernel(step_, {node, next->second}));
        hold_gradient(uses.back(), uses.back().gradient_step);
      }
      for (const TensorUse& use : uses) hold_input(tensor, use);
    }
  }

  // Each reader of a constant has the piece that it needs, from the start.
  void hold_input(TensorId tensor, const TensorUse& use) {
    const TensorKind kind = graph_.tensor(tensor).kind;
    if (kind == TensorKind::constant) hold_throughout(use.place.operand, MemoryKind::inputs);
    if (kind != TensorKind::result || !step_.places[tensor]) return;
    hold_after_source(held_result(analysis_, step_, tensor).to_readers(), use);
  }

  // Once the source has let the tensor go, the reader must hold it itself, if only to recompute its
  // layer.
  void hold_after_source(const Supply& supply, const TensorUse& use) {
    if (supply.is_regathered) return;
    add_activation(ranges_, use.place.operand, supply.source_end, use.end, supply.own_layer);
    if (const std::optional<TimePoint> end = supply.needed_for_replay_until(use)) {
      hold(use.place.operand, MemoryKind::activations, std::max(supply.source_end, use.end), *end,
           When::if_recomputed);
    }
  }

  void hold_result(TensorId tensor) {
    const HeldResult result = held_result(analysis_, step_, tensor);
    const TensorUse& producer = result.producer;
    if (!result.holder) hold_gradient(producer, result.demand.gradient_begin);
    add_activation(ranges_, producer.place.operand, producer.begin, producer.end, result.own_layer);
  }

  void hold_shared_result(TensorId tensor) {
    const HeldResult result = held_result(analysis_, step_, tensor);
    const TensorUse& holder = result.holder.value();
    hold_gradient(holder, analysis_.dataflow.is_output(tensor) ? step_.order.forward_step_count()
                                                               : result.demand.gradient_begin);
    hold_after_source(result.from_producer(), holder);
  }

  void hold_weight(TensorId tensor) {
    hold_throughout(0, MemoryKind::weights);
    if (!analysis_.dataflow.has_gradient(tensor)) return;
    hold_throughout(kWeightGradient, MemoryKind::gradients);
    hold_throughout(kOptimizerState, MemoryKind::optimizer);
  }

  const Analysis& analysis_;
  const Graph& graph_;
  const StepGraph& step_;
  std::vector<NodeRange>& ranges_;
};

class EdgeLifetimes {
 public:
  EdgeLifetimes(const Analysis& analysis, const StepGraph& step, std::vector<EdgeRange>& ranges)
      : analysis_(analysis), step_(step), ranges_(ranges) {}

  void add(EdgeId id) {
    const StepGraph::Link edge = step_.edges[id];
    if (edge.reader >= step_.kernel_count) return add_edge_to_holder(edge);
    const TensorUse use =
        use_by_kernel(step_, {edge.reader, step_.edge_kinds[edge.kind].reader_operand});
    hold_buffers(use);
    const TensorKind kind = analysis_.graph.tensor(edge.tensor).kind;
    if (kind == TensorKind::parameter) return hold_gathered_weight(use);
    const Supply supply = kind == TensorKind::input
                              ? Supply{step_.step_count}
                              : held_result(analysis_, step_, edge.tensor).to_readers();
    hold_copy(supply, use, use.begin);
  }

 private:
  // Both halves of the way through a waypoint hold their buffers when the whole edge would. So with
  // one half idle, the costs are as without the pin.
  void add_edge_to_holder(const StepGraph::Link& edge) {
    const HeldResult result = held_result(analysis_, step_, edge.tensor);
    if (result.holder) {
      hold_buffers(*result.holder);
      return hold_copy(result.from_producer(), *result.holder, result.demand.last_reader);
    }
    const PackedList::Slice onward = step_.edges_by_source[edge.reader];
    if (!onward.empty()) return add(onward.front());
    const TimePoint made = result.producer.begin;
    hold_buffers({{edge.reader, 0}, made, made + 1, {}, result.own_layer});
  }

  // The buffers that are in use while the tensor or its gradient is resharded.
  void hold_buffers(const TensorUse& use) {
    ranges_.push_back({use.begin, use.begin + 1, EdgeBuffer::forward_peak});
    if (use.layer != nullptr) {
      const TimePoint replay = use.layer->replay_step(use.begin);
      ranges_.push_back(
          {replay, replay + 1, EdgeBuffer::forward_peak, MemoryKind::buffers, When::if_recomputed});
    }
    if (use.gradient_step) {
      ranges_.push_back({*use.gradient_step, *use.gradient_step + 1, EdgeBuffer::backward_peak});
    }
  }

  // A gathered weight is freed after use, and gathered again if the backward pass needs it. That
  // second copy also serves a recomputation.
  void hold_gathered_weight(const TensorUse& use) {
    if (use.end == use.begin + 1) return;
    ranges_.push_back({use.end - 1, use.end, EdgeBuffer::forward_peak});
    if (use.layer == nullptr) return;
    add_live_range(ranges_, {use.layer->replay_step(use.begin) + 1, use.end - 1,
                             EdgeBuffer::forward_peak, MemoryKind::buffers, When::if_recomputed});
  }

  // While the source has the tensor, the reader needs a copy only if it is resharded. `last_read`
  // is the last kernel that reads that copy.
  void hold_copy(const Supply& supply, const TensorUse& use, TimePoint last_read) {
    if (supply.is_regathered) return hold_regathered_copy(use, last_read);
    add_activation(ranges_, EdgeBuffer::resharded_copy, use.begin + 1,
                   std::min(supply.source_end, use.end),
                   supply.needed_for_replay_until(use) ? nullptr : use.layer);
  }

  // The copy exists twice for a short time: for the readers' forward passes, and again for their
  // backward passes.
  void hold_regathered_copy(const TensorUse& use, TimePoint last_read) {
    add_activation(ranges_, EdgeBuffer::resharded_copy, use.begin + 1, last_read + 1, use.layer);
    if (!use.is_kept(step_.order)) return;
    add_live_range(ranges_,
                   {step_.order.backward_step(last_read), use.end, EdgeBuffer::forward_peak});
  }

  const Analysis& analysis_;
  const StepGraph& step_;
  std::vector<EdgeRange>& ranges_;
};

}  // namespace

// A kernel's number is also the time point of its forward pass.
TensorUse use_by_kernel(const StepGraph& step, StepGraph::Place place) {
  const Operand& operand = step.kind_of(place.node).operands[place.operand];
  const TimePoint backward = step.order.backward_step(place.node);
  return {place, place.node, (operand.is_kept ? backward : place.node) + 1,
          operand.has_gradient ? std::optional(backward) : std::nullopt,
          step.order.layer_of(place.node)};
}

std::optional<StepGraph::Place> place_of_result(const Analysis& analysis, const StepGraph& step,
                                                TensorId tensor) {
  const OperatorId producer = analysis.graph.producer_of(tensor);
  const std::optional<NodeId> kernel =
      producer == kNoOperator ? std::nullopt : analysis.kernels.number_of(producer);
  if (!kernel || step.nodes[*kernel].subject != producer) return std::nullopt;
  const TensorId first_output = analysis.graph.operators()[producer].outputs.front();
  const auto input_count = static_cast<std::uint32_t>(step.kernel_inputs[*kernel].size());
  return StepGraph::Place{*kernel, input_count + (tensor - first_output)};
}

void add_live_ranges(const Analysis& analysis, StepGraph& step) {
  step.node_ranges = {step.nodes.size(), [&](std::size_t node, std::vector<NodeRange>& ranges) {
                        NodeLifetimes(analysis, step, ranges).add(node);
                      }};
  step.edge_ranges = {step.edges.size(), [&](std::size_t edge, std::vector<EdgeRange>& ranges) {
                        EdgeLifetimes(analysis, step, ranges).add(edge);
                      }};
}

}  // namespace shardwright
