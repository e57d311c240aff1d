#include "plan/time/time_profile.h"

#include "model/analysis/repetition.h"

namespace shardwright {
namespace {

// Returns the stretch of each node. Outside the layers, each product starts a new stretch.
std::vector<std::size_t> add_stretches(const TimeModel& model, StepProfile& profile) {
  const StepGraph& step = model.step();
  const std::vector<std::optional<Layer>>& layers = model.analysis().layers();
  std::vector<std::size_t> stretches(step.nodes.size());
  std::optional<Layer> current;
  for (NodeId kernel = 0; kernel < step.kernel_count; ++kernel) {
    const std::optional<Layer>& layer = layers[step.nodes[kernel].subject];
    if (kernel == 0 || layer != current ||
        (!layer && !step.kind_of(kernel).arithmetic.products.empty())) {
      profile.stretches.push_back({std::string(model.name_of(kernel)),
                                   layer ? std::optional(layer->number) : std::nullopt});
    }
    current = layer;
    stretches[kernel] = profile.stretches.size() - 1;
  }
  if (profile.stretches.empty()) profile.stretches.emplace_back();
  for (const StepGraph::Link& edge : step.edges) {
    const auto [kernel, held] = std::minmax(edge.source, edge.reader);
    if (held >= step.kernel_count) stretches[held] = stretches[kernel];
  }
  return stretches;
}

// The step counts only the exposed part of some transfers' time. This divides that part among the
// kinds of collective, in proportion to their full times.
class CollectiveShares {
 public:
  void add(const Transfer& transfer, double seconds) {
    seconds_[static_cast<std::size_t>(transfer.collective)] += seconds;
    total_ += seconds;
  }
  void share(double counted_seconds, StepProfile& profile) const {
    for (std::size_t i = 0; total_ > 0 && i < kCollectiveCount; ++i) {
      profile.seconds_by_collective[i] += counted_seconds * seconds_[i] / total_;
    }
  }

 private:
  std::array<double, kCollectiveCount> seconds_{};
  double total_ = 0;
};

// The weights' exposed traffic is multiplied by `weights_factor`.
StepProfile profile_with(const TimeModel& model, std::span<const Strategy> strategies,
                         const Routing& routing, double weights_factor) {
  const auto factor_of = [&](NodeId node) {
    return model.step().kind_of(node).role == NodeRole::parameter ? weights_factor : 1;
  };
  StepProfile profile;
  const std::vector<std::size_t> stretches = add_stretches(model, profile);
  for (NodeId node = 0; node < strategies.size(); ++node) {
    const Candidate& chosen = model.candidate_of(node, strategies[node]);
    profile.stretches[stretches[node]].compute_seconds += chosen.compute_seconds;
    const double seconds = factor_of(node) * chosen.communication_seconds;
    profile.stretches[stretches[node]].communication_seconds += seconds;
    CollectiveShares shares;
    for (const Transfer& transfer : chosen.transfers)
      shares.add(transfer, static_cast<double>(chosen.count_of(transfer)) *
                               model.network().seconds(transfer));
    shares.share(seconds, profile);
  }
  for (EdgeId id = 0; id < model.step().edges.size(); ++id) {
    if (routing.of(id).value.empty() && routing.of(id).gradient.empty()) continue;
    const StepGraph::Link& edge = model.step().edges[id];
    const EdgeCosts& costs = model.edge_costs(edge.kind);
    const PathPeaks limits = routing.slower.limits_of(id);
    const double seconds =
        factor_of(edge.source) *
        costs.at(strategies[edge.source], strategies[edge.reader], limits).seconds;
    profile.stretches[stretches[std::min(edge.source, edge.reader)]].communication_seconds +=
        seconds;
    CollectiveShares shares;
    for (const EdgeCosts::RepeatedResharding& resharding :
         costs.reshardings(strategies[edge.source], strategies[edge.reader], limits)) {
      for (const Transfer& transfer : resharding.transfers) {
        shares.add(transfer,
                   static_cast<double>(resharding.count) * model.network().seconds(transfer));
      }
    }
    shares.share(seconds, profile);
  }
  return profile;
}

double communication_of(const StepProfile& profile) {
  double seconds = 0;
  for (const auto& stretch : profile.stretches) seconds += stretch.communication_seconds;
  return seconds;
}

}  // namespace

// Where compute is too short to hide the weights' traffic, all weights share in what is left over.
StepProfile profile_time(const TimeModel& model, std::span<const Strategy> strategies,
                         const Routing& routing, const Breakdown& breakdown) {
  constexpr double kRounding = 1e-9;
  StepProfile plain = profile_with(model, strategies, routing, 1);
  const double left_over = breakdown.communication_seconds - communication_of(plain);
  if (model.deployment().pipeline.is_cut() || left_over <= kRounding * breakdown.seconds()) {
    return plain;
  }
  const double exposed =
      communication_of(plain) - communication_of(profile_with(model, strategies, routing, 0));
  return exposed > 0 ? profile_with(model, strategies, routing, 1 + left_over / exposed) : plain;
}

Throughput describe_throughput(const TimeModel& model, std::span<const Strategy> strategies,
                               const Totals& all_parts) {
  const Batching& batching = model.analysis().batching;
  const Deployment& deployment = model.deployment();
  Throughput throughput{batching.batch_size()};
  if (batching.sequence_length() > 1) {
    throughput.tokens = throughput.examples * batching.sequence_length();
  }
  for (const NodeId first : model.step().layer_starts) {
    if (model.candidate_of(first, strategies[first]).is_recomputed) ++throughput.recomputed_layers;
  }
  double once = all_parts.step_traffic + all_parts.update;
  for (NodeId node = model.step().kernel_count; node < strategies.size(); ++node) {
    const Candidate& chosen = model.candidate_of(node, strategies[node]);
    // The optimizer's own work.
    once -= chosen.compute_seconds -
            static_cast<double>(deployment.micro_batches) * chosen.pass.backward;
  }
  const double each = all_parts.forward_traffic + all_parts.backward_traffic;
  throughput.communication_seconds =
      (static_cast<double>(deployment.micro_batches) * each + std::max(once, 0.0)) /
      deployment.pipeline.stages;
  return throughput;
}

}  // namespace shardwright
