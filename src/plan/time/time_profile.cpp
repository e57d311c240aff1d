#include "plan/time/time_profile.h"

#include <numeric>

#include "model/analysis/repetition.h"
#include "plan/time/choices.h"

namespace shardwright {
namespace {

using SecondsByCollective = std::array<double, kCollectiveCount>;

// The step counts only the exposed part of some transfers' time. This divides that part among the
// kinds of collective, in proportion to their full times.
class CollectiveShares {
 public:
  void add(const Transfer& transfer, double seconds) {
    seconds_[static_cast<std::size_t>(transfer.collective)] += seconds;
    total_ += seconds;
  }
  void share(double counted_seconds, SecondsByCollective& sums) const {
    for (std::size_t i = 0; total_ > 0 && i < kCollectiveCount; ++i) {
      sums[i] += counted_seconds * seconds_[i] / total_;
    }
  }

 private:
  SecondsByCollective seconds_{};
  double total_ = 0;
};

// The exposed communication of the weights, or of all else.
struct Communication {
  std::vector<double> by_stretch;
  SecondsByCollective by_collective{};

  double seconds() const { return std::reduce(by_stretch.begin(), by_stretch.end()); }
  void add_to(StepProfile& profile, double factor) const {
    for (std::size_t i = 0; i < by_stretch.size(); ++i) {
      profile.stretches[i].communication_seconds += factor * by_stretch[i];
    }
    for (std::size_t i = 0; i < kCollectiveCount; ++i) {
      profile.seconds_by_collective[i] += factor * by_collective[i];
    }
  }
};

class TimeProfiler {
 public:
  TimeProfiler(const TimeModel& model, std::span<const Strategy> strategies)
      : model_(model), step_(model.step()), strategies_(strategies) {
    add_stretches();
    weights_.by_stretch = others_.by_stretch = std::vector<double>(profile_.stretches.size());
  }

  void add_nodes(std::span<const NodeChoice> choices) {
    for (NodeId node = 0; node < strategies_.size(); ++node) {
      const Candidate& chosen = model_.candidate_of(node, strategies_[node]);
      const std::size_t stretch = stretch_of(node);
      profile_.stretches[stretch].compute_seconds += chosen.compute_seconds;
      communication_of(node).by_stretch[stretch] += chosen.communication_seconds;
    }
    for (const NodeChoice& choice : choices) {
      const Candidate& chosen = model_.candidate(choice.kind, choice.strategy);
      CollectiveShares shares;
      for (const Transfer& transfer : chosen.transfers) {
        shares.add(transfer, seconds_of(transfer, chosen.count_of(transfer)));
      }
      shares.share(choice.count * chosen.communication_seconds,
                   communication_of(choice.first_node).by_collective);
    }
  }

  void add_edges(const Routing& routing) {
    std::vector<double> seconds_by_path;
    for (const Tally::Class& edges : routing.edges_by_path) {
      seconds_by_path.push_back(add_collectives_of(edges, routing.slower.limits_of(edges.first)));
    }
    for (EdgeId id = 0; id < step_.edges.size(); ++id) {
      const double seconds = seconds_by_path[routing.paths_by_edge[id]];
      if (seconds == 0) continue;
      const StepGraph::Link edge = step_.edges[id];
      communication_of(edge.source).by_stretch[stretches_[std::min(edge.source, edge.reader)]] +=
          seconds;
    }
  }

  // Where compute is too short to hide the weights' traffic, all weights share in what is left
  // over.
  StepProfile finish(const Breakdown& breakdown) {
    constexpr double kRounding = 1e-9;
    const double exposed = weights_.seconds();
    const double left_over = breakdown.communication_seconds - exposed - others_.seconds();
    const bool is_shared = !model_.deployment().pipeline.is_cut() && exposed > 0 &&
                           left_over > kRounding * breakdown.seconds();
    others_.add_to(profile_, 1);
    weights_.add_to(profile_, is_shared ? 1 + left_over / exposed : 1);
    return std::move(profile_);
  }

 private:
  // Outside the layers, each product starts a new stretch.
  void add_stretches() {
    const Layers& layers = model_.analysis().layers;
    std::optional<Layer> current;
    for (NodeId kernel = 0; kernel < step_.kernel_count; ++kernel) {
      const std::optional<Layer> layer = layers[step_.nodes[kernel].subject];
      if (kernel == 0 || layer != current ||
          (!layer && !step_.kind_of(kernel).arithmetic.products.empty())) {
        profile_.stretches.push_back(
            {model_.name_of(kernel), layer ? std::optional(layer->number) : std::nullopt});
      }
      current = layer;
      stretches_.push_back(profile_.stretches.size() - 1);
    }
    if (!stretches_.empty()) return;
    profile_.stretches.emplace_back();
    stretches_.push_back(0);
  }

  // A weight or an input counts where it is read last.
  std::size_t stretch_of(NodeId node) const {
    if (node < step_.kernel_count) return stretches_[node];
    const PackedList::Slice edges = step_.edges_by_source[node];
    const bool is_given = step_.edges_by_reader[node].empty() && !edges.empty();
    return stretches_[is_given ? step_.edges[edges.back()].reader : step_.home_of(node)];
  }

  Communication& communication_of(NodeId node) {
    return step_.kind_of(node).role == NodeRole::parameter ? weights_ : others_;
  }

  double seconds_of(const Transfer& transfer, std::int64_t count) const {
    return static_cast<double>(count) * model_.network().seconds(transfer);
  }

  // For edges with one path. Returns the seconds of each.
  double add_collectives_of(const Tally::Class& edges, PathPeaks limits) {
    const StepGraph::Link edge = step_.edges[edges.first];
    const EdgeCosts& costs = model_.edge_costs(edge.kind);
    const Strategy source = strategies_[edge.source];
    const Strategy reader = strategies_[edge.reader];
    CollectiveShares shares;
    for (const auto& [transfers, count] : costs.reshardings(source, reader, limits)) {
      for (const Transfer& transfer : transfers) shares.add(transfer, seconds_of(transfer, count));
    }
    const double seconds = costs.at(source, reader, limits).seconds;
    shares.share(edges.count * seconds, communication_of(edge.source).by_collective);
    return seconds;
  }

  const TimeModel& model_;
  const StepGraph& step_;
  std::span<const Strategy> strategies_;
  StepProfile profile_;
  PackedList stretches_;  // By kernel.
  Communication weights_;
  Communication others_;
};

}  // namespace

StepProfile profile_time(const TimeModel& model, std::span<const Strategy> strategies,
                         std::span<const NodeChoice> choices, const Routing& routing,
                         const Breakdown& breakdown) {
  TimeProfiler profiler(model, strategies);
  profiler.add_nodes(choices);
  profiler.add_edges(routing);
  return profiler.finish(breakdown);
}

Throughput describe_throughput(const TimeModel& model, std::span<const Strategy> strategies,
                               std::span<const NodeChoice> choices, const Totals& all_parts) {
  const Batching& batching = model.analysis().batching;
  const Deployment& deployment = model.deployment();
  Throughput throughput{batching.batch_size()};
  if (batching.sequence_length() > 1) {
    throughput.tokens = throughput.examples * batching.sequence_length();
  }
  throughput.recomputed_layers = count_recomputed_layers(model, strategies);
  double once = all_parts.step_traffic + all_parts.update;
  for (const NodeChoice& choice : choices) {
    if (choice.first_node < model.step().kernel_count) continue;
    const Candidate& chosen = model.candidate(choice.kind, choice.strategy);
    // The optimizer's own work.
    once -= choice.count * (chosen.compute_seconds -
                            static_cast<double>(deployment.micro_batches) * chosen.pass.backward);
  }
  const double each = all_parts.forward_traffic + all_parts.backward_traffic;
  throughput.communication_seconds =
      (static_cast<double>(deployment.micro_batches) * each + std::max(once, 0.0)) /
      deployment.pipeline.stages;
  return throughput;
}

}  // namespace shardwright
