#include "cost/step/analysis.h"

#include <map>
#include <set>
#include <vector>

#include "cost/step/operation_kind.h"
#include "cost/strategies/candidates.h"

namespace shardwright {
namespace {

// The pinned results that never reach memory, and that their kernel cannot lay out as pinned.
std::vector<TensorId> unmet_pins(const Analysis& analysis, const Network& network) {
  std::vector<TensorId> unmet;
  std::map<std::uint32_t, std::vector<TensorId>> by_kernel;
  for (const TensorId root : analysis.pins.roots()) {
    const Tensor& tensor = analysis.graph.tensor(root);
    if (tensor.kind != TensorKind::result || analysis.kernel_ends.contains(root)) continue;
    const std::optional<std::uint32_t> kernel =
        analysis.kernels.number_of(analysis.graph.producer_of(root));
    if (!kernel) {
      // A mask that is never built counts as whole.
      if (held_operand(analysis, root).pinned != std::vector{Layout()}) unmet.push_back(root);
    } else if (analysis.kernels[*kernel].members.back() != analysis.graph.producer_of(root)) {
      by_kernel[*kernel].push_back(root);
    }
  }
  std::map<NodeKind, bool> has_strategy;
  for (const auto& [number, roots] : by_kernel) {
    const Kernel& kernel = analysis.kernels[number];
    const auto [entry, is_new] =
        has_strategy.try_emplace(kind_of_operation(analysis, kernel, analysis.rule_of(kernel)));
    if (is_new)
      entry->second = !list_candidates(entry->first, network, analysis.deployment).empty();
    if (!entry->second) unmet.insert(unmet.end(), roots.begin(), roots.end());
  }
  return unmet;
}

std::set<TensorId> first_kernel_ends(const Pins& pins, const Deployment& deployment) {
  if (deployment.rules().pins_only_restrict) return {};
  const std::vector<TensorId> roots = pins.roots();
  return {roots.begin(), roots.end()};
}

// Ending one kernel early can fuse other operators in new ways, so this repeats.
void end_kernels_at_unmet_pins(Analysis& analysis) {
  const Deployment& deployment = analysis.deployment;
  const Network network(deployment.mesh, deployment.cluster, deployment.pipeline.stages);
  for (auto unmet = unmet_pins(analysis, network); !unmet.empty();
       unmet = unmet_pins(analysis, network)) {
    analysis.kernel_ends.insert(unmet.begin(), unmet.end());
    analysis.kernels = KernelList(analysis);
  }
}

}  // namespace

Analysis::Analysis(const Graph& model, const Deployment& setting, const Team& team)
    : graph(model),
      deployment(setting),
      options(setting.switches),
      layers(graph, team),
      views(graph),
      batching(graph, views),
      dataflow(graph, views, deployment.phase),
      pins(deployment.pins, graph, dataflow, views, deployment.mesh),
      kernel_ends(first_kernel_ends(pins, deployment)),
      kernels(*this) {
  if (!deployment.pins.empty()) end_kernels_at_unmet_pins(*this);
  blocks = find_blocks(*this, team);
}

}  // namespace shardwright
