#include "cost/step/kernel_kinds.h"

#include <boost/unordered/unordered_flat_map.hpp>
#include <map>

#include "cost/step/launches.h"
#include "cost/step/operation_kind.h"
#include "model/tuning/adapters.h"

namespace shardwright {
namespace {

bool is_frozen_base_weight(const Graph& graph, TensorId id) {
  return graph.tensor(id).is_frozen && !is_adapter(graph.name_of(id));
}

// Frozen projections are not fused with the adapters, or other trained products, beside them.
void mark_shared_inputs(const Analysis& analysis, std::span<const KernelRule> rules,
                        std::span<NodeKind> kinds) {
  std::map<std::pair<TensorId, bool>, NodeKind*> first_readers;
  for (std::size_t i = 0; i < kinds.size(); ++i) {
    NodeKind& kind = kinds[i];
    if (!is_projection(kind)) continue;
    const TensorId input = analysis.root_of(rules[i].first_reads[0]);
    const bool is_base =
        is_frozen_base_weight(analysis.graph, analysis.root_of(rules[i].first_reads[1]));
    const auto [first, is_new] = first_readers.try_emplace({input, is_base}, &kind);
    if (!is_new) first->second->shares_its_input = kind.shares_its_input = true;
  }
}

// Writes down all that the kinds of some kernels depend on: whatever the analysis says of their
// members and of those members' operands. Interned objects count by their addresses.
class LayerSigner {
 public:
  LayerSigner(const Analysis& analysis, Signature& signature)
      : analysis_(analysis), dataflow_(analysis.dataflow), signature_(signature) {}

  void add_kernel(const Kernel& kernel) {
    signature_.add(kernel.sort, kernel.members.size());
    for (const OperatorId id : kernel.members) {
      const Operator& op = analysis_.graph.operators()[id];
      signature_.add(&analysis_.views.rule_of(id), op.rule, op.type, op.type_name, op.attributes,
                     dataflow_.has_backward(op));
      for (std::uint32_t i = 0; i < op.inputs.size(); ++i) {
        signature_.add(analysis_.kernels.absorbs({id, i}));
        add_operand(op.inputs[i]);
      }
      for (const TensorId output : op.outputs) add_operand(output);
    }
  }

 private:
  // Roots are numbered as they first appear, which shows the operands that are one tensor.
  void add_operand(TensorId id) {
    const Dataflow::Alias alias = dataflow_.alias_of(id);
    const auto [root, is_new] = numbers_.try_emplace(alias.root, numbers_.size());
    signature_.add(root->second, alias.root == id);
    if (is_new) sign_tensor(analysis_, alias.root, signature_);
    if (alias.root == id) return;
    signature_.add(alias.root_dimensions);
    sign_tensor(analysis_, id, signature_);
  }

  const Analysis& analysis_;
  const Dataflow& dataflow_;
  Signature& signature_;
  boost::unordered_flat_map<TensorId, std::uint32_t> numbers_;
};

// The kernels of a named layer, or one kernel outside any.
struct KernelsOfLayer {
  NodeId first = 0;
  NodeId count = 0;
  bool is_named = false;
};

Signature signature_of(const Analysis& analysis, const ExecutionOrder& order,
                       const KernelsOfLayer& layer) {
  Signature signature;
  signature.add(layer.is_named);
  LayerSigner signer(analysis, signature);
  for (NodeId kernel = layer.first; kernel < layer.first + layer.count; ++kernel) {
    signature.add(order.layer_of(kernel) != nullptr);
    signer.add_kernel(analysis.kernels[kernel]);
  }
  return signature;
}

// The layers that begin in a stretch of the kernels.
struct LayerSequence {
  std::vector<KernelsOfLayer> distinct;  // The first with each signature.
  PackedList sequence;                   // By layer.

  static auto fields(auto& self) { return std::tie(self.distinct, self.sequence); }
};

LayerSequence find_layer_sequence(const Analysis& analysis, const ExecutionOrder& order,
                                  NodeId first, NodeId end) {
  // Layers matter only to a stack.
  const auto layer_of = [&](NodeId kernel) {
    return analysis.deployment.rules().has_stacks ? analysis.layer_of(kernel) : std::nullopt;
  };
  const auto end_of_layer_at = [&](NodeId kernel) {
    const std::optional<Layer> layer = layer_of(kernel++);
    while (layer && kernel < analysis.kernels.size() && layer_of(kernel) == layer) ++kernel;
    return kernel;
  };
  LayerSequence layers;
  Memo<std::uint32_t> numbers;
  for (NodeId kernel = first == 0 ? 0 : end_of_layer_at(first - 1); kernel < end;) {
    const KernelsOfLayer layer{kernel, end_of_layer_at(kernel) - kernel,
                               layer_of(kernel).has_value()};
    layers.sequence.push_back(numbers.get(signature_of(analysis, order, layer), [&] {
      layers.distinct.push_back(layer);
      return layers.distinct.size() - 1;
    }));
    kernel += layer.count;
  }
  return layers;
}

// New kinds go into `all_kinds`.
std::vector<KernelKinds::Entry> entries_of(const Analysis& analysis, const ExecutionOrder& order,
                                           const KernelsOfLayer& layer,
                                           Interner<NodeKind>& all_kinds) {
  const KernelList::Slice kernels = analysis.kernels.slice(layer.first, layer.first + layer.count);
  std::vector<KernelRule> rules;
  std::vector<NodeKind> kinds;
  for (const Kernel& kernel : kernels) {
    rules.push_back(analysis.rule_of(kernel));
    kinds.push_back(kind_of_operation(analysis, kernel, rules.back()));
  }
  const Deployment& deployment = analysis.deployment;
  if (deployment.rules().has_stacks) share_out_launches(kinds, deployment.micro_batches);
  mark_shared_inputs(analysis, rules, kinds);
  std::vector<KernelKinds::Entry> entries;
  for (NodeId i = 0; i < layer.count; ++i) {
    kinds[i].is_in_layer = layer.is_named;
    kinds[i].can_recompute = order.layer_of(layer.first + i) != nullptr;
    entries.push_back({all_kinds.intern(std::move(kinds[i])), i});
    const PackedList::Slice members = kernels[i].members;
    for (const Dataflow::Read read : rules[i].first_reads) {
      const std::size_t member = std::ranges::lower_bound(members, read.reader) - members.begin();
      entries.back().first_reads.push_back({member, read.operand});
    }
  }
  return entries;
}

}  // namespace

void sign_tensor(const Analysis& analysis, TensorId id, Signature& signature) {
  const Shape& view = analysis.views.of(id);
  signature.add(&analysis.graph.tensor(id), &view, analysis.dataflow.has_gradient(id),
                analysis.dataflow.is_weight_free(id), is_frozen_base_weight(analysis.graph, id),
                analysis.pins.has(id));
  if (analysis.pins.has(id)) signature.add(id);
  for (std::size_t i = 0; i < view.size(); ++i) signature.add(analysis.batching.marks_of(id, i));
}

bool is_projection(const NodeKind& kind) {
  return kind.work == Work::contraction && !kind.experts && !kind.operands[0].is_weight &&
         kind.operands[1].is_weight;
}

KernelKinds::KernelKinds(const Analysis& analysis, const ExecutionOrder& order,
                         Interner<NodeKind>& kinds, const Team& team) {
  const auto find = [&](std::size_t first, std::size_t end) {
    return find_layer_sequence(analysis, order, first, end);
  };
  Memo<std::size_t> known;
  team.for_each_stretch(analysis.kernels.size(), find, [&](const LayerSequence& layers) {
    std::vector<std::size_t> first_entries;
    // A signature holds addresses, so it cannot be sent, and each rank makes its own.
    for (const KernelsOfLayer& layer : layers.distinct) {
      first_entries.push_back(known.get(signature_of(analysis, order, layer), [&] {
        std::ranges::move(entries_of(analysis, order, layer, kinds),
                          std::back_inserter(distinct_entries_));
        return distinct_entries_.size() - layer.count;
      }));
    }
    for (const std::uint32_t number : layers.sequence) {
      for (NodeId i = 0; i < layers.distinct[number].count; ++i) {
        entries_.push_back(first_entries[number] + i);
      }
    }
  });
}

}  // namespace shardwright
