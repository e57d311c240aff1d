#include "cost/step/build_step_graph.h"

#include <fmt/format.h>

#include "cost/step/tensor_stretch.h"
#include "shardwright/error.h"

namespace shardwright {
namespace {

struct KernelStretch {
  StepGraph::NodeList nodes;
  PackedList homes;
  PackedGroups inputs;

  static auto fields(auto& self) { return std::tie(self.nodes, self.homes, self.inputs); }
};

KernelStretch list_kernels(const Analysis& analysis, const KernelKinds& kinds, NodeId first,
                           NodeId end) {
  KernelStretch stretch;
  std::vector<TensorId> roots;
  for (NodeId kernel = first; kernel < end; ++kernel) {
    const PackedList::Slice members = analysis.kernels[kernel].members;
    stretch.nodes.push_back({kinds[kernel].kind, members.back()});
    stretch.homes.push_back(kernel);
    roots.clear();
    for (const auto& [member, operand] : kinds[kernel].first_reads) {
      roots.push_back(analysis.root_of({members[member], operand}));
    }
    stretch.inputs.push_back(roots);
  }
  return stretch;
}

void add_kernels(const KernelStretch& stretch, StepGraph& step) {
  step.nodes.kinds.append(stretch.nodes.kinds);
  step.nodes.subjects.append(stretch.nodes.subjects);
  step.homes.append(stretch.homes);
  step.kernel_inputs.append(stretch.inputs);
}

// Gives the stretch's holders and kinds the numbers that they have in the whole step.
void add_tensors(const Analysis& analysis, const TensorStretch& stretch,
                 std::size_t kernel_kind_count, StepGraph& step) {
  std::vector<KindId> holder_kinds;
  for (const HolderTraits& traits : stretch.holder_kinds) {
    holder_kinds.push_back(step.node_kinds.intern(holder_kind(analysis, traits)));
  }
  const auto node_kind = [&](KindId own) {
    return own < kernel_kind_count ? own : holder_kinds[own - kernel_kind_count];
  };
  std::vector<KindId> edge_kinds;
  for (EdgeKind kind : stretch.edge_kinds) {
    kind.source = node_kind(kind.source);
    kind.reader = node_kind(kind.reader);
    edge_kinds.push_back(step.edge_kinds.intern(kind));
  }
  const NodeId earlier_holders = step.nodes.size() - step.kernel_count;
  const auto node = [&](NodeId own) {
    return own < step.kernel_count || own == PackedList::kAbsent ? own : own + earlier_holders;
  };

  step.nodes.kinds.append(stretch.holders.kinds, node_kind);
  step.nodes.subjects.append(stretch.holders.subjects);
  step.homes.append(stretch.homes);
  step.edges.kinds.append(stretch.edges.kinds, [&](KindId own) { return edge_kinds[own]; });
  step.edges.sources.append(stretch.edges.sources, node);
  step.edges.readers.append(stretch.edges.readers, node);
  step.edges.tensors.append(stretch.edges.tensors);
  step.edges.members.append(stretch.edges.members);
  step.edges.operands.append(stretch.edges.operands);
  step.places.nodes.append(stretch.places.nodes, node);
  step.places.operands.append(stretch.places.operands);
  step.demands.append(stretch.demands);
}

void expect_equal_micro_batches(const Analysis& analysis) {
  const std::int64_t batch = analysis.batching.batch_size();
  if (const std::int64_t count = analysis.deployment.micro_batches; batch % count != 0) {
    throw InputError(fmt::format(
        "a batch of {} cannot be cut into {} equal micro-batches; give a number that divides it",
        batch, count));
  }
}

}  // namespace

StepGraph build_step_graph(const Analysis& analysis, const Team& team) {
  expect_equal_micro_batches(analysis);
  StepGraph step(analysis);
  const KernelKinds kinds(analysis, step.order, step.node_kinds, team);
  step.kernel_count = static_cast<NodeId>(analysis.kernels.size());
  team.for_each_stretch(
      step.kernel_count,
      [&](NodeId first, NodeId end) { return list_kernels(analysis, kinds, first, end); },
      [&](const KernelStretch& stretch) { add_kernels(stretch, step); });
  const std::size_t kernel_kind_count = step.node_kinds.size();
  team.for_each_stretch(
      analysis.graph.tensor_count(),
      [&](TensorId first, TensorId end) {
        return connect_tensors(analysis, kinds, step, first, end);
      },
      [&](const TensorStretch& stretch) {
        add_tensors(analysis, stretch, kernel_kind_count, step);
      });
  step.nodes_by_home = PackedGroups::by_key(step.homes, std::max<NodeId>(step.kernel_count, 1));
  step.edges_by_source = PackedGroups::by_key(step.edges.sources, step.nodes.size());
  step.edges_by_reader = PackedGroups::by_key(step.edges.readers, step.nodes.size());
  return step;
}

}  // namespace shardwright
