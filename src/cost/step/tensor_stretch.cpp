#include "cost/step/tensor_stretch.h"

#include "cost/step/lifetimes.h"
#include "cost/step/operation_kind.h"
#include "cost/switches.h"

namespace shardwright {
namespace {

using Place = StepGraph::Place;

// A kernel's input, with the first of the kernel's members to read it.
struct KernelRead : TensorUse {
  Dataflow::Read read;
};

class TensorConnector {
 public:
  TensorConnector(const Analysis& analysis, const KernelKinds& kernel_kinds, const StepGraph& step)
      : analysis_(analysis), graph_(analysis.graph), kernel_kinds_(kernel_kinds), step_(step) {}

  TensorStretch run(TensorId first, TensorId end) {
    for (tensor_ = first; tensor_ < end; ++tensor_) {
      list_reads();
      demand_ = demand_of_reads();
      stretch_.places.push_back(add_tensor());
      stretch_.demands.push_back(demand_);
    }
    for (KindId id = 0; id < edge_kinds_.size(); ++id)
      stretch_.edge_kinds.push_back(edge_kinds_[id]);
    return std::move(stretch_);
  }

 private:
  // In the order of the kernels, and of their operands.
  void list_reads() {
    reads_.clear();
    for (const Dataflow::Read read : analysis_.dataflow.reads_of(tensor_)) {
      const std::optional<NodeId> kernel = analysis_.kernels.number_of(read.reader);
      if (!kernel) continue;
      const PackedList::Slice members = analysis_.kernels[*kernel].members;
      const auto& inputs = kernel_kinds_[*kernel].first_reads;
      const auto position_of = [&](const KernelKinds::Entry::Input& input) {
        return std::pair(members[input.member], input.operand);
      };
      const std::pair position(read.reader, read.operand);
      const auto input = std::ranges::lower_bound(inputs, position, {}, position_of);
      if (input == inputs.end() || position_of(*input) != position) continue;
      const auto operand = static_cast<std::uint32_t>(input - inputs.begin());
      reads_.push_back({use_by_kernel(step_, {*kernel, operand}), read});
    }
    std::ranges::sort(reads_, {}, [](const KernelRead& read) {
      return std::pair(read.place.node, read.place.operand);
    });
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
             return kernel_kinds_.first_in_layer_of(read.place.node) ==
                    kernel_kinds_.first_in_layer_of(producer);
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
    HolderTraits traits{tensor_, role, demand_.is_within_layer, is_in_layer};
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

  Place add_holder(const HolderTraits& traits, NodeId home) {
    Signature signature;
    signature.add(traits.role, traits.can_recompute, traits.is_in_layer,
                  traits.is_read_only_by_projections, traits.adds_adapter_gradient,
                  traits.is_waypoint, traits.gradient_count);
    sign_tensor(analysis_, tensor_, signature);
    const KindId kind = holder_kinds_.get(signature, [&] {
      stretch_.holder_kinds.push_back(traits);
      return step_.node_kinds.size() + stretch_.holder_kinds.size() - 1;
    });
    stretch_.holders.push_back({kind, tensor_});
    stretch_.homes.push_back(home);
    return {static_cast<NodeId>(step_.kernel_count + stretch_.holders.size() - 1), 0};
  }

  KindId kind_of(NodeId node) const {
    return node < step_.kernel_count ? step_.nodes.kinds[node]
                                     : stretch_.holders.kinds[node - step_.kernel_count];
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
    const KindId kind =
        edge_kinds_.intern({kind_of(source.node), source.operand, kind_of(reader.node),
                            reader.operand, is_followed(), is_within_layer, demand_.is_regathered});
    stretch_.edges.push_back({kind, source.node, reader.node, tensor_, read});
  }

  const Analysis& analysis_;
  const Graph& graph_;
  const KernelKinds& kernel_kinds_;
  const StepGraph& step_;
  TensorStretch stretch_;
  Memo<KindId> holder_kinds_;
  Interner<EdgeKind> edge_kinds_;
  // The tensor that is being added, and what its readers need.
  TensorId tensor_ = 0;
  std::vector<KernelRead> reads_;
  StepGraph::Demand demand_;
};

}  // namespace

NodeKind holder_kind(const Analysis& analysis, const HolderTraits& traits) {
  NodeKind kind{traits.role, {held_operand(analysis, traits.tensor)}, traits.can_recompute};
  for (std::size_t i = 0; i < kind.operands[0].view.size(); ++i) {
    kind.marks.push_back(analysis.batching.marks_of(traits.tensor, i));
  }
  kind.is_in_layer = traits.is_in_layer;
  kind.gradient_count = traits.gradient_count;
  kind.is_read_only_by_projections = traits.is_read_only_by_projections;
  kind.adds_adapter_gradient = traits.adds_adapter_gradient;
  kind.is_waypoint = traits.is_waypoint;
  return kind;
}

TensorStretch connect_tensors(const Analysis& analysis, const KernelKinds& kernel_kinds,
                              const StepGraph& step, TensorId first, TensorId end) {
  return TensorConnector(analysis, kernel_kinds, step).run(first, end);
}

}  // namespace shardwright
