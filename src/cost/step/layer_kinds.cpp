#include "cost/step/layer_kinds.h"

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

const std::vector<LayerKinds::KernelKind>& LayerKinds::of(NodeId first, std::size_t count,
                                                          bool is_named) {
  const auto kernels = analysis_.kernels.slice(first, first + count);
  Signature signature;
  signature.add(is_named);
  LayerSigner signer(analysis_, signature);
  for (NodeId i = 0; i < count; ++i) {
    signature.add(order_.layer_of(first + i) != nullptr);
    signer.add_kernel(kernels[i]);
  }
  return known_.get(signature, [&] { return work_out(first, kernels, is_named); });
}

std::vector<LayerKinds::KernelKind> LayerKinds::work_out(NodeId first, KernelList::Slice kernels,
                                                         bool is_named) {
  std::vector<KernelRule> rules;
  std::vector<NodeKind> kinds;
  for (const Kernel& kernel : kernels) {
    rules.push_back(analysis_.rule_of(kernel));
    kinds.push_back(kind_of_operation(analysis_, kernel, rules.back()));
  }
  const Deployment& deployment = analysis_.deployment;
  if (deployment.rules().has_stacks) share_out_launches(kinds, deployment.micro_batches);
  mark_shared_inputs(analysis_, rules, kinds);
  std::vector<KernelKind> found;
  for (NodeId i = 0; i < kernels.size(); ++i) {
    kinds[i].is_in_layer = is_named;
    kinds[i].can_recompute = order_.layer_of(first + i) != nullptr;
    found.push_back({kinds_.intern(std::move(kinds[i]))});
    const PackedList::Slice members = kernels[i].members;
    for (const Dataflow::Read read : rules[i].first_reads) {
      const std::size_t member = std::ranges::lower_bound(members, read.reader) - members.begin();
      found.back().first_reads.push_back({member, read.operand});
    }
  }
  return found;
}

}  // namespace shardwright
