#pragma once

#include <map>
#include <memory>
#include <vector>

#include "base/lazy.h"
#include "cost/deployment.h"
#include "cost/step/step_graph.h"
#include "cost/strategies/candidate_store.h"
#include "cost/ties.h"
#include "cost/time/edge_costs.h"

namespace shardwright {

// For training, this appends a cross-entropy to each output whose name contains "logits".
std::shared_ptr<const Graph> with_losses(Graph graph, Phase phase);

// The `time` cost model: predicted seconds per step, and bytes per device. Candidates and costs
// are computed when first asked for, so a rank pays only for its own regions. Thread-safe.
class TimeModel {
 public:
  // Collective. The graph must come from with_losses.
  TimeModel(std::shared_ptr<const Graph> graph, const Deployment& deployment,
            const Team& team = {});
  TimeModel(Graph graph, const Deployment& deployment)
      : TimeModel(with_losses(std::move(graph), deployment.phase), deployment) {}
  // The same model with other cuts or another schedule, but as many stages. It shares all that has
  // been computed, and keeps that alive.
  TimeModel(const TimeModel& model, Pipeline pipeline);
  // The same step on another mesh, which spares the analysis of the graph. Beside the mesh, the
  // deployment may differ in how gradients are kept and in a number of stages above 1. It must
  // have no pins.
  TimeModel(const TimeModel& model, const Deployment& deployment);
  TimeModel(const TimeModel&) = default;  // The copy shares all that has been computed.
  TimeModel& operator=(const TimeModel&) = delete;

  const Deployment& deployment() const { return deployment_; }
  const Network& network() const { return uncut_->network; }
  const Graph& graph() const { return *uncut_->outline->graph; }
  const Analysis& analysis() const { return uncut_->outline->analysis; }
  const StepGraph& step() const { return staged_ ? *staged_ : uncut_->outline->step; }
  const Ties& ties() const { return uncut_->outline->ties; }
  // The ties that the model would have under --tie-layers.
  Ties ties_with_like_layers() const;
  // The name of the node's operator or tensor.
  std::string name_of(NodeId node) const;
  bool trains_anything() const;
  bool can_recompute() const { return !step().order.layers().empty(); }
  // The number of experts in the largest mixture, or 1 if there is no mixture.
  std::int64_t expert_count() const;
  // Why no plan exists, if the options leave an operator without a strategy.
  std::optional<std::string> infeasibility_reason() const;

  // A model with very many kinds makes these lists anew for each use. So where one candidate or
  // their number will do, ask for that.
  CandidateList candidates(KindId node_kind) const { return uncut_->candidates.list(node_kind); }
  CandidateList candidates_of(NodeId node) const { return candidates(step().nodes[node].kind); }
  std::size_t strategy_count(KindId node_kind) const { return uncut_->candidates.count(node_kind); }
  const Candidate& candidate(KindId node_kind, Strategy strategy) const {
    return uncut_->candidates.one(node_kind, strategy);
  }
  const Candidate& candidate_of(NodeId node, Strategy strategy) const {
    return candidate(step().nodes[node].kind, strategy);
  }
  const EdgeCosts& edge_costs(KindId edge_kind) const;

 private:
  // What the price of resharding a tensor depends on.
  struct TensorSize {
    Shape view;
    double element_bytes = 0;
    double bucket_bytes = 0;

    auto operator<=>(const TensorSize&) const = default;
  };

  // The sizes of the tensor and of its gradient.
  std::array<TensorSize, 2> sizes_carried_by(const EdgeKind& kind) const;
  Shape layout_graph_key_of(const TensorSize& size) const;
  const ReshardingPlanner& planner_of(const TensorSize& size) const;
  EdgeCosts costs_of_edge(const EdgeKind& kind) const;
  void expect_countable_memory() const;

  void add_planners();
  void cut();

  // The step without strategies. Only pins make it depend on the mesh.
  struct Outline {
    Outline(std::shared_ptr<const Graph> model, Deployment setting, const Team& team);

    Deployment deployment;
    std::shared_ptr<const Graph> graph;
    Analysis analysis;
    StepGraph step;
    Ties ties;
  };

  // All that does not depend on a pipeline's cuts and schedule.
  struct Uncut {
    Uncut(std::shared_ptr<const Outline> step, const Deployment& deployment);

    std::shared_ptr<const Outline> outline;
    Network network;
    CandidateStore candidates;
    std::vector<Lazy<EdgeCosts>> edge_costs;
    std::map<TensorSize, Lazy<ReshardingPlanner>> planners;
    std::map<Shape, Lazy<std::shared_ptr<const LayoutGraph>>> layout_graphs;  // By their key.
  };

  Deployment deployment_;
  std::shared_ptr<Uncut> uncut_;
  std::shared_ptr<const StepGraph> staged_;
};

inline Bytes bytes_held(const Candidate& candidate, const NodeRange& live_range) {
  if (!applies(live_range.when, candidate.is_recomputed)) return 0;
  if (live_range.what == kOptimizerState) return candidate.optimizer_bytes;
  if (live_range.what == kWeightGradient) return candidate.gradient_bytes;
  Bytes bytes = live_range.what == kInnerTensors ? candidate.inner_bytes
                                                 : candidate.ports[live_range.what].bytes;
  if (live_range.kind == MemoryKind::activations && candidate.activation_factor != 1) {
    bytes = static_cast<Bytes>(candidate.activation_factor * static_cast<double>(bytes));
  }
  return live_range.count * bytes;
}

}  // namespace shardwright
