#include "cost/step/build_step_graph.h"

#include <fmt/format.h>

#include "cost/step/layer_kinds.h"
#include "cost/step/lifetimes.h"
#include "cost/step/operation_kind.h"
#include "cost/switches.h"
#include "shardwright/error.h"

namespace shardwright {
namespace {

using Place = StepGraph::Place;

// A kernel's input, with the first of the kernel's members to read it.
struct KernelRead : TensorUse {
  Dataflow::Read read;
};

// Every input of every kernel.
struct KernelInputs {
  PackedList roots, kernels, operands, members, member_operands;
};

// What the kind of a holder depends on, beside its tensor.
struct HolderTraits {
  NodeRole role = NodeRole::tensor;
  bool can_recompute = false;
  bool is_in_layer = false;
  bool is_read_only_by_projections = false;
  bool adds_adapter_gradient = false;
  bool is_waypoint = false;
  std::size_t gradient_count = 0;
};

class StepGraphBuilder {
 public:
  explicit StepGraphBuilder(const Analysis& analysis)
      : analysis_(analysis), graph_(analysis.graph), step_(analysis) {}

  StepGraph run() {
    add_kernels();
    const PackedGroups by_tensor = PackedGroups::by_key(inputs_.roots, graph_.tensor_count());
    for (tensor_ = 0; tensor_ < graph_.tensor_count(); ++tensor_) {
      reads_.clear();
      for (const std::uint32_t i : by_tensor[tensor_]) {
        reads_.push_back({use_by_kernel(step_, {inputs_.kernels[i], inputs_.operands[i]}),
                          {inputs_.members[i], inputs_.member_operands[i]}});
      }
      demand_ = demand_of_reads();
      step_.places.push_back(add_tensor());
      step_.demands.push_back(demand_);
    }
    step_.nodes_by_home =
        PackedGroups::by_key(step_.homes, std::max<NodeId>(step_.kernel_count, 1));
    step_.edges_by_source = PackedGroups::by_key(step_.edges.sources, step_.nodes.size());
    step_.edges_by_reader = PackedGroups::by_key(step_.edges.readers, step_.nodes.size());
    return std::move(step_);
  }

 private:
  // The layer that a kernel is in, as far as the stack cares.
  std::optional<Layer> named_layer_of(NodeId kernel) const {
    if (!analysis_.deployment.rules().has_stacks) return std::nullopt;
    return analysis_.layer_of(analysis_.kernels[kernel]);
  }

  void add_kernels() {
    step_.kernel_count = static_cast<NodeId>(analysis_.kernels.size());
    LayerKinds layer_kinds(analysis_, step_.order, step_.node_kinds);
    while (step_.nodes.size() < step_.kernel_count) {
      const auto first = static_cast<NodeId>(step_.nodes.size());
      const std::optional<Layer> layer = named_layer_of(first);
      NodeId end = first + 1;
      while (layer && end < step_.kernel_count && named_layer_of(end) == layer) ++end;
      for (const auto& kind : layer_kinds.of(first, end - first, layer.has_value())) {
        layer_starts_.push_back(first);
        add_kernel(kind);
      }
    }
  }

  void add_kernel(const LayerKinds::KernelKind& kind) {
    const auto node = static_cast<NodeId>(step_.nodes.size());
    const PackedList::Slice members = analysis_.kernels[node].members;
    step_.nodes.push_back({kind.kind, members.back()});
    step_.homes.push_back(node);
    const std::size_t first_input = inputs_.roots.size();
    for (std::uint32_t operand = 0; operand < kind.first_reads.size(); ++operand) {
      const Dataflow::Read read{members[kind.first_reads[operand].member],
                                kind.first_reads[operand].operand};
      inputs_.roots.push_back(analysis_.root_of(read));
      inputs_.kernels.push_back(node);
      inputs_.operands.push_back(operand);
      inputs_.members.push_back(read.reader);
      inputs_.member_operands.push_back(read.operand);
    }
    step_.kernel_inputs.push_back(inputs_.roots.slice(first_input, inputs_.roots.size()));
  }

  // The backward pass reaches the last reader first.
  StepGraph::Demand demand_of_reads() const {
    StepGraph::Demand demand;
    for (const KernelRead& read : reads_) {
      demand.last_reader = read.place.node;
      demand.end = std::max(demand.end, read.end);
      if (read.gradient_step) demand.gradient_begin = *read.gradient_step + 1;
    }
    return demand;
  }

  // Adds the current tensor's holder and edges, and returns where its readers find it.
  std::optional<Place> add_tensor() {
    if (analysis_.dataflow.root_of(tensor_) != tensor_) return std::nullopt;
    const std::optional<Place> producer = place_of_result(analysis_, step_, tensor_);
    const TensorKind kind = graph_.tensor(tensor_).kind;
    if (kind == TensorKind::constant) return producer;
    if (kind == TensorKind::result) return producer ? add_result(*producer) : producer;
    const NodeRole role = kind == TensorKind::input ? NodeRole::tensor : NodeRole::parameter;
    const Place holder =
        add_holder(traits_of(role, false), reads_.empty() ? 0 : reads_.front().place.node);
    connect_readers(holder);
    return holder;
  }

  // A result with several readers gets a holder, so that one resharding and one saved copy serve
  // them all.
  Place add_result(Place producer) {
    const bool is_output = analysis_.dataflow.is_output(tensor_);
    const ExecutionOrder::Span* layer = step_.order.layer_of(producer.node);
    demand_.is_within_layer =
        layer != nullptr && !is_output &&
        std::ranges::all_of(reads_, [&](const KernelRead& read) { return read.layer == layer; });
    const bool is_in_layer = !is_output && stays_in_layer_of(producer.node);
    demand_.is_regathered = is_in_layer && is_regathered(producer.node);
    const bool is_pinned = analysis_.pins.has(tensor_);
    if (reads_.size() > 1 || is_output ||
        (is_pinned && !analysis_.deployment.rules().pins_only_restrict)) {
      const Place holder = add_holder(traits_of(NodeRole::tensor, is_in_layer), producer.node);
      connect_readers(holder);
      add_edge(producer, holder, demand_.is_within_layer);
      return holder;
    }
    if (is_pinned) return add_waypoint(producer, is_in_layer);
    connect_readers(producer);
    return producer;
  }

  // Puts a waypoint between the producer and the only reader, if there is one.
  Place add_waypoint(Place producer, bool is_in_layer) {
    const NodeId home = reads_.empty() ? producer.node : reads_.front().place.node;
    HolderTraits traits = traits_of(NodeRole::tensor, is_in_layer);
    traits.can_recompute = step_.order.layer_of(home) != nullptr;
    traits.is_waypoint = true;
    const Place waypoint = add_holder(traits, home);
    add_edge(producer, waypoint, demand_.is_within_layer);
    for (const KernelRead& read : reads_) add_edge(waypoint, read.place, true, read.read);
    return waypoint;
  }

  // Whether the kernel is in a named layer, and all readers of the current tensor are in that too.
  bool stays_in_layer_of(NodeId producer) const {
    return step_.kind_of(producer).is_in_layer &&
           std::ranges::all_of(reads_, [&](const KernelRead& read) {
             return layer_starts_[read.place.node] == layer_starts_[producer];
           });
  }

  // Whether the current tensor is kept only as it was produced. Megatron does that with the input
  // of a projection, whose gathered copy would be larger.
  bool is_regathered(NodeId producer) const {
    const auto is_kept_by_projection = [&](const KernelRead& read) {
      const NodeKind& reader = step_.kind_of(read.place.node);
      return read.is_kept(step_.order) && reader.work == Work::contraction && !reader.experts;
    };
    return analysis_.deployment.stack.regathers_activations &&
           step_.kind_of(producer).work == Work::streaming &&
           std::ranges::any_of(reads_, is_kept_by_projection);
  }

  HolderTraits traits_of(NodeRole role, bool is_in_layer) const {
    HolderTraits traits{role, demand_.is_within_layer, is_in_layer};
    traits.gradient_count = std::ranges::count_if(
        reads_, [](const KernelRead& read) { return read.gradient_step.has_value(); });
    traits.is_read_only_by_projections = role == NodeRole::tensor && !reads_.empty() &&
                                         std::ranges::all_of(reads_, [&](const KernelRead& read) {
                                           return step_.kind_of(read.place.node).shares_its_input;
                                         });
    if (is_in_layer && traits.gradient_count == 2 && is_read_by_projection_and_adapter()) {
      traits.gradient_count = 1;
      traits.adds_adapter_gradient = true;
    }
    return traits;
  }

  // Any other two projections of one tensor in a layer share their input.
  bool is_read_by_projection_and_adapter() const {
    return reads_.size() == 2 && std::ranges::all_of(reads_, [&](const KernelRead& read) {
             const NodeKind& reader = step_.kind_of(read.place.node);
             return read.place.operand == 0 && is_projection(reader) && !reader.shares_its_input;
           });
  }

  NodeKind holder_kind(const HolderTraits& traits) const {
    NodeKind kind{traits.role, {held_operand(analysis_, tensor_)}, traits.can_recompute};
    for (std::size_t i = 0; i < kind.operands[0].view.size(); ++i) {
      kind.marks.push_back(analysis_.batching.marks_of(tensor_, i));
    }
    kind.is_in_layer = traits.is_in_layer;
    kind.gradient_count = traits.gradient_count;
    kind.is_read_only_by_projections = traits.is_read_only_by_projections;
    kind.adds_adapter_gradient = traits.adds_adapter_gradient;
    kind.is_waypoint = traits.is_waypoint;
    return kind;
  }

  Place add_holder(const HolderTraits& traits, NodeId home) {
    Signature signature;
    signature.add(traits.role, traits.can_recompute, traits.is_in_layer,
                  traits.is_read_only_by_projections, traits.adds_adapter_gradient,
                  traits.is_waypoint, traits.gradient_count);
    sign_tensor(analysis_, tensor_, signature);
    const KindId kind =
        holder_kinds_.get(signature, [&] { return step_.node_kinds.intern(holder_kind(traits)); });
    step_.nodes.push_back({kind, tensor_});
    step_.homes.push_back(home);
    return {static_cast<NodeId>(step_.nodes.size() - 1), 0};
  }

  // Whether the current tensor's readers must take it in its producer's layout.
  bool is_followed() const {
    const Tensor& tensor = graph_.tensor(tensor_);
    return analysis_.options.follows_elementwise && tensor.kind == TensorKind::result &&
           leads_its_readers(graph_.operators()[graph_.producer_of(tensor_)].known_type());
  }

  void connect_readers(Place source) {
    for (const KernelRead& read : reads_) {
      add_edge(source, read.place, demand_.is_within_layer, read.read);
    }
  }

  void add_edge(Place source, Place reader, bool is_within_layer, Dataflow::Read read = {}) {
    const KindId kind = step_.edge_kinds.intern(
        {step_.nodes[source.node].kind, source.operand, step_.nodes[reader.node].kind,
         reader.operand, is_followed(), is_within_layer, demand_.is_regathered});
    step_.edges.push_back({kind, source.node, reader.node, tensor_, read});
  }

  const Analysis& analysis_;
  const Graph& graph_;
  StepGraph step_;
  KernelInputs inputs_;
  PackedList layer_starts_;  // For each kernel, the first of its named layer, or itself.
  Memo<KindId> holder_kinds_;
  // The tensor that is being added, and what its readers need.
  TensorId tensor_ = 0;
  std::vector<KernelRead> reads_;
  StepGraph::Demand demand_;
};

}  // namespace

StepGraph build_step_graph(const Analysis& analysis) {
  const std::int64_t batch = analysis.batching.batch_size();
  if (const std::int64_t count = analysis.deployment.micro_batches; batch % count != 0) {
    throw InputError(fmt::format(
        "a batch of {} cannot be cut into {} equal micro-batches; give a number that divides it",
        batch, count));
  }
  return StepGraphBuilder(analysis).run();
}

}  // namespace shardwright
