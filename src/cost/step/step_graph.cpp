#include "cost/step/step_graph.h"

#include <fmt/format.h>

#include <array>

#include "cost/step/execution_order.h"
#include "cost/step/layer_kinds.h"
#include "cost/step/operation_kind.h"
#include "cost/switches.h"
#include "shardwright/error.h"

namespace shardwright {
namespace {

using Place = StepGraph::Place;

// A node that needs a tensor, and when.
struct Use {
  Place place;
  TimePoint begin = 0;
  TimePoint end = 0;
  std::optional<TimePoint> gradient_step;       // When it sends the tensor's gradient back.
  const ExecutionOrder::Span* layer = nullptr;  // The layer that it can be recomputed with.
  Dataflow::Read read = {};
};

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

// An input of a kernel, and the first of the kernel's members to read it.
struct KernelInput {
  Place place;
  Dataflow::Read read;
};

class StepGraphBuilder {
 public:
  explicit StepGraphBuilder(const Analysis& analysis)
      : analysis_(analysis), graph_(analysis.graph), order_(analysis) {}

  StepGraph run() {
    const std::int64_t batch = analysis_.batching.batch_size();
    if (const std::int64_t count = analysis_.deployment.micro_batches; batch % count != 0) {
      throw InputError(fmt::format(
          "a batch of {} cannot be cut into {} equal micro-batches; give a number that divides it",
          batch, count));
    }
    result_.step_count = order_.step_count();
    result_.backward_starts = order_.backward_starts();
    result_.places.resize(graph_.tensor_count());
    add_kernels();
    for (tensor_ = 0; tensor_ < graph_.tensor_count(); ++tensor_) {
      if (analysis_.dataflow.root_of(tensor_) == tensor_) add_tensor();
    }
    for (StepGraph::Node& node : result_.nodes) node.live_ranges.shrink_to_fit();
    return std::move(result_);
  }

 private:
  // The layer that a kernel is in, as far as the stack cares.
  std::optional<Layer> named_layer_of(const Kernel& kernel) const {
    return analysis_.deployment.rules().has_stacks ? analysis_.layer_of(kernel) : std::nullopt;
  }

  // 1 if the first kernel is in no layer.
  std::size_t length_of_first_layer(std::span<const Kernel> kernels) const {
    const std::optional<Layer> layer = named_layer_of(kernels.front());
    std::size_t count = 1;
    while (layer && count < kernels.size() && named_layer_of(kernels[count]) == layer) ++count;
    return count;
  }

  void add_kernels() {
    LayerKinds layer_kinds(analysis_, order_, result_.node_kinds);
    std::vector<KernelInput> inputs;
    for (std::span<const Kernel> left = analysis_.kernels.all(); !left.empty();) {
      const auto first = static_cast<NodeId>(result_.nodes.size());
      const std::size_t count = length_of_first_layer(left);
      layer_starts_.insert(layer_starts_.end(), count, first);
      for (const auto& kind : layer_kinds.of(first, count, named_layer_of(left[0]).has_value())) {
        add_operation(left[0], kind, inputs);
        left = left.subspan(1);
      }
    }
    result_.kernel_count = static_cast<NodeId>(result_.nodes.size());
    reads_ = Groups<KernelInput>(graph_.tensor_count(), [&](const auto& add) {
      for (const KernelInput& input : inputs) add(analysis_.root_of(input.read), input);
    });
  }

  // An operation's node number is also the time point of its forward pass.
  void add_operation(const Kernel& kernel, const LayerKinds::KernelKind& kind,
                     std::vector<KernelInput>& inputs) {
    const auto node = static_cast<NodeId>(result_.nodes.size());
    const ExecutionOrder::Span* layer = order_.layer_of(node);
    if (layer != nullptr && layer->first == node) result_.layer_starts.push_back(node);
    result_.nodes.push_back({kind.kind, kernel.members.back()});
    std::uint32_t operand = 0;
    for (const auto& read : kind.first_reads) {
      inputs.push_back({{node, operand++}, {kernel.members[read.member], read.operand}});
    }
    for (const TensorId id : analysis_.last_of(kernel).outputs)
      result_.places[id] = {node, operand++};
    hold_inner_tensors(result_.kind_of(node), use_by_operation({node, operand - 1}));
  }

  void hold_inner_tensors(const NodeKind& kind, const Use& result) {
    const Deployment& deployment = analysis_.deployment;
    const Place inner{result.place.node, kInnerTensors};
    const TimePoint end = result.gradient_step.value_or(result.begin) + 1;
    if (kind.is_loss) return hold(inner, MemoryKind::buffers, result.begin, end);
    const bool has_scores = kind.work == Work::attention && deployment.stack.has_eager_attention;
    if (!kind.experts && !has_scores) return;
    const bool lasts = !has_scores || deployment.recompute != Recompute::selective;
    add_activation(live_ranges_of(inner), kInnerTensors, result.begin,
                   lasts ? end : result.begin + 1, result.layer);
    // The experts' results and gradients need a second buffer during their all-to-alls.
    if (kind.experts) {
      add_activation(live_ranges_of(inner), result.place.operand, result.begin, result.begin + 1,
                     result.layer);
      hold_gradient(result, end - 1);
    }
    if (result.gradient_step) hold(inner, MemoryKind::buffers, end - 1, end);
  }

  // Whether the current tensor's readers must take it in its producer's layout.
  bool is_followed() const {
    const Tensor& tensor = graph_.tensor(tensor_);
    return analysis_.options.follows_elementwise && tensor.kind == TensorKind::result &&
           leads_its_readers(graph_.operators()[graph_.producer_of(tensor_)].known_type());
  }

  std::vector<LiveRange<std::uint32_t>>& live_ranges_of(Place place) {
    return result_.nodes[place.node].live_ranges;
  }

  void hold(Place place, MemoryKind kind, TimePoint begin, TimePoint end,
            When when = When::always) {
    add_live_range(live_ranges_of(place), {begin, end, place.operand, kind, when});
  }

  // When an operation needs one of its inputs or outputs.
  Use use_by_operation(Place place) const {
    const Operand& operand = result_.kind_of(place.node).operands[place.operand];
    const TimePoint backward = order_.backward_step(place.node);
    return {place, place.node, (operand.is_kept ? backward : place.node) + 1,
            operand.has_gradient ? std::optional(backward) : std::nullopt,
            order_.layer_of(place.node)};
  }

  void add_tensor() {
    const std::size_t first_edge = result_.edges.size();
    own_layer_ = nullptr;
    is_regathered_ = false;
    std::vector<Use> reads;
    for (const auto& [place, read] : reads_[tensor_]) {
      Use& use = reads.emplace_back(use_by_operation(place));
      use.read = read;
      if (use.gradient_step) hold_gradient(use, *use.gradient_step);
    }
    switch (graph_.tensor(tensor_).kind) {
      case TensorKind::constant:
        // Each reader has the piece that it needs, from the start.
        for (const Use& read : reads) hold(read.place, MemoryKind::inputs, 0, result_.step_count);
        break;
      case TensorKind::input:
        add_input(reads);
        break;
      case TensorKind::parameter:
        add_parameter(reads);
        break;
      case TensorKind::result:
        if (result_.places[tensor_]) add_result(reads);
        break;
    }
    for (StepGraph::Link& edge : std::span(result_.edges).subspan(first_edge)) {
      edge.live_ranges.shrink_to_fit();
    }
  }

  // Whether the current tensor is made and read in one named layer.
  bool stays_in_layer(const std::vector<Use>& reads) const {
    const Tensor& tensor = graph_.tensor(tensor_);
    if (tensor.kind != TensorKind::result || analysis_.dataflow.is_output(tensor_)) return false;
    const NodeId producer = analysis_.kernels.number_of(graph_.producer_of(tensor_)).value();
    return result_.kind_of(producer).is_in_layer &&
           std::ranges::all_of(reads, [&](const Use& read) {
             return layer_starts_[read.place.node] == layer_starts_[producer];
           });
  }

  // Whether the current tensor is kept only as it was produced. Megatron does that with the input
  // of a projection, whose gathered copy would be larger.
  bool is_regathered(const Use& producer, const std::vector<Use>& reads) const {
    const auto is_kept_by_projection = [&](const Use& read) {
      return is_kept(read) && result_.kind_of(read.place.node).work == Work::contraction &&
             !result_.kind_of(read.place.node).experts;
    };
    return analysis_.deployment.stack.regathers_activations && stays_in_layer(reads) &&
           result_.kind_of(producer.place.node).work == Work::streaming &&
           std::ranges::any_of(reads, is_kept_by_projection);
  }

  bool is_kept(const Use& use) const { return use.end > order_.forward_step_count(); }

  NodeKind holder_kind(NodeRole role, const std::vector<Use>& reads) const {
    NodeKind kind{role, {held_operand(analysis_, tensor_)}, own_layer_ != nullptr};
    for (std::size_t i = 0; i < kind.operands[0].view.size(); ++i) {
      kind.marks.push_back(analysis_.batching.marks_of(tensor_, i));
    }
    kind.is_in_layer = stays_in_layer(reads);
    kind.gradient_count =
        std::ranges::count_if(reads, [](const Use& use) { return use.gradient_step.has_value(); });
    kind.is_read_only_by_projections = role == NodeRole::tensor && !reads.empty() &&
                                       std::ranges::all_of(reads, [&](const Use& use) {
                                         return result_.kind_of(use.place.node).shares_its_input;
                                       });
    if (kind.is_in_layer && kind.gradient_count == 2 && are_projection_and_adapter(reads)) {
      kind.gradient_count = 1;
      kind.adds_adapter_gradient = true;
    }
    return kind;
  }

  // Any other two projections of one tensor in a layer share their input.
  bool are_projection_and_adapter(const std::vector<Use>& reads) const {
    return reads.size() == 2 && std::ranges::all_of(reads, [&](const Use& use) {
             const NodeKind& reader = result_.kind_of(use.place.node);
             return use.place.operand == 0 && is_projection(reader) && !reader.shares_its_input;
           });
  }

  Place add_holder(NodeKind kind) {
    const auto node = static_cast<NodeId>(result_.nodes.size());
    result_.nodes.push_back({result_.node_kinds.intern(std::move(kind)), tensor_});
    return result_.places[tensor_].emplace(Place{node, 0});
  }

  void add_input(const std::vector<Use>& reads) {
    const Place holder = add_holder(holder_kind(NodeRole::tensor, reads));
    hold(holder, MemoryKind::inputs, 0, result_.step_count);
    for (const Use& read : reads) connect(holder, result_.step_count, read);
  }

  // A gathered weight is freed after use, and gathered again if the backward pass needs it. That
  // second copy also serves a recomputation.
  void add_parameter(const std::vector<Use>& reads) {
    const Place holder = add_holder(holder_kind(NodeRole::parameter, reads));
    hold(holder, MemoryKind::weights, 0, result_.step_count);
    if (analysis_.dataflow.has_gradient(tensor_)) {
      hold({holder.node, kWeightGradient}, MemoryKind::gradients, 0, result_.step_count);
      hold({holder.node, kOptimizerState}, MemoryKind::optimizer, 0, result_.step_count);
    }
    for (const Use& read : reads) {
      StepGraph::Link& edge = add_edge(holder, read);
      if (read.end == read.begin + 1) continue;
      edge.live_ranges.push_back({read.end - 1, read.end, EdgeBuffer::forward_peak});
      if (read.layer == nullptr) continue;
      add_live_range(edge.live_ranges,
                     {read.layer->replay_step(read.begin) + 1, read.end - 1,
                      EdgeBuffer::forward_peak, MemoryKind::buffers, When::if_recomputed});
    }
  }

  void add_result(const std::vector<Use>& reads) {
    Use producer = use_by_operation(*result_.places[tensor_]);
    const bool is_output = analysis_.dataflow.is_output(tensor_);
    if (!is_output &&
        std::ranges::all_of(reads, [&](const Use& read) { return read.layer == producer.layer; })) {
      own_layer_ = producer.layer;
    }
    const bool is_pinned = analysis_.pins.has(tensor_);
    is_regathered_ = is_regathered(producer, reads);
    if (reads.size() > 1 || is_output ||
        (is_pinned && !analysis_.deployment.rules().pins_only_restrict)) {
      const Use holder = add_shared_result(producer, reads);
      if (is_regathered_) producer.end = std::max(producer.end, holder.end);
      connect(producer.place, producer.end, holder);
    } else {
      for (const Use& read : reads) {
        producer.end = std::max(producer.end, is_regathered_ ? read.end : read.begin + 1);
        connect(producer.place, producer.end, read);
        if (read.gradient_step) hold_gradient(producer, *read.gradient_step + 1);
      }
      if (is_pinned) add_waypoint(producer, reads);
    }
    add_activation(live_ranges_of(producer.place), producer.place.operand, producer.begin,
                   producer.end, own_layer_);
  }

  // Puts a waypoint on the edge to the only reader, which is the latest edge. Both halves hold
  // their buffers when the whole edge would, so with one half idle the costs are as without the
  // pin.
  void add_waypoint(const Use& producer, const std::vector<Use>& reads) {
    const Use& reader = reads.empty() ? producer : reads.front();
    NodeKind kind = holder_kind(NodeRole::tensor, reads);
    kind.can_recompute = reader.layer != nullptr;
    kind.is_waypoint = true;
    const Place waypoint = add_holder(std::move(kind));
    if (reads.empty()) {
      add_edge(producer.place, {waypoint, producer.begin, producer.begin + 1, {}, own_layer_});
      return;
    }
    StepGraph::Link onward = result_.edges.back();
    onward.source = waypoint.node;
    onward.kind = edge_kind(waypoint, reader.place, true);
    result_.edges.back().reader = waypoint.node;
    result_.edges.back().kind = edge_kind(producer.place, waypoint, own_layer_ != nullptr);
    result_.edges.back().read = {};
    result_.edges.push_back(std::move(onward));
  }

  // The result gets a node of its own, so that one resharding and one saved copy serve all readers.
  Use add_shared_result(const Use& producer, const std::vector<Use>& reads) {
    Use holder{add_holder(holder_kind(NodeRole::tensor, reads)), producer.begin, producer.begin + 1,
               producer.gradient_step, own_layer_};
    TimePoint gradient_begin = result_.step_count;
    if (analysis_.dataflow.is_output(tensor_)) {
      holder.end = order_.forward_step_count();
      gradient_begin = holder.end;
    }
    for (const Use& read : reads) {
      holder.end = std::max(holder.end, read.end);
      if (read.gradient_step) gradient_begin = std::min(gradient_begin, *read.gradient_step + 1);
    }
    for (const Use& read : reads) connect(holder.place, holder.end, read);
    hold_gradient(holder, gradient_begin);
    return holder;
  }

  void hold_gradient(const Use& use, TimePoint begin) {
    if (use.gradient_step) hold(use.place, MemoryKind::buffers, begin, *use.gradient_step + 1);
  }

  // Until `source_end` the source has the tensor, so the reader needs a copy only if it is
  // resharded. After that the reader must hold the tensor itself, if only to recompute its layer.
  void connect(Place source, TimePoint source_end, const Use& use) {
    StepGraph::Link& edge = add_edge(source, use);
    if (is_regathered_) return hold_regathered(use, edge);
    const TimePoint replay_end = use.layer == nullptr ? 0 : use.layer->replay_step(use.begin) + 1;
    const bool can_reshard_again = own_layer_ != nullptr || source_end >= replay_end;
    add_activation(edge.live_ranges, EdgeBuffer::resharded_copy, use.begin + 1,
                   std::min(source_end, use.end), can_reshard_again ? use.layer : nullptr);
    add_activation(live_ranges_of(use.place), use.place.operand, source_end, use.end, own_layer_);
    if (can_reshard_again) return;
    hold(use.place, MemoryKind::activations, std::max(source_end, use.end), replay_end,
         When::if_recomputed);
  }

  // The resharded copy exists twice for a short time: for the readers' forward passes, and again
  // for their backward passes.
  void hold_regathered(const Use& use, StepGraph::Link& edge) const {
    TimePoint last_read = use.begin;
    if (use.place.node >= result_.kernel_count) last_read = reads_[tensor_].back().place.node;
    add_activation(edge.live_ranges, EdgeBuffer::resharded_copy, use.begin + 1, last_read + 1,
                   use.layer);
    if (!is_kept(use)) return;
    add_live_range(edge.live_ranges,
                   {order_.backward_step(last_read), use.end, EdgeBuffer::forward_peak});
  }

  KindId edge_kind(Place source, Place reader, bool is_within_layer) {
    return result_.edge_kinds.intern({result_.nodes[source.node].kind, source.operand,
                                      result_.nodes[reader.node].kind, reader.operand,
                                      is_followed(), is_within_layer, is_regathered_});
  }

  StepGraph::Link& add_edge(Place source, const Use& use) {
    const KindId kind = edge_kind(source, use.place, own_layer_ != nullptr);
    StepGraph::Link edge{kind, source.node, use.place.node, tensor_, use.read};
    edge.live_ranges.push_back({use.begin, use.begin + 1, EdgeBuffer::forward_peak});
    if (use.layer != nullptr) {
      const TimePoint replay = use.layer->replay_step(use.begin);
      edge.live_ranges.push_back(
          {replay, replay + 1, EdgeBuffer::forward_peak, MemoryKind::buffers, When::if_recomputed});
    }
    if (use.gradient_step) {
      edge.live_ranges.push_back(
          {*use.gradient_step, *use.gradient_step + 1, EdgeBuffer::backward_peak});
    }
    return result_.edges.emplace_back(std::move(edge));
  }

  const Analysis& analysis_;
  const Graph& graph_;
  ExecutionOrder order_;
  Groups<KernelInput> reads_;         // For each root tensor.
  std::vector<NodeId> layer_starts_;  // For each kernel, the first of its named layer, or itself.
  TensorId tensor_ = 0;               // The tensor that is being added.
  // That tensor's layer, if it is made and read in one layer only.
  const ExecutionOrder::Span* own_layer_ = nullptr;
  bool is_regathered_ = false;
  StepGraph result_;
};

}  // namespace

StepGraph build_step_graph(const Analysis& analysis) { return StepGraphBuilder(analysis).run(); }

}  // namespace shardwright
