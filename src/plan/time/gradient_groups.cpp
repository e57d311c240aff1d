#include "plan/time/gradient_groups.h"

#include <map>

#include "cost/time/overlap.h"
#include "plan/time/accountant.h"

namespace shardwright {
namespace {

constexpr double kBucketBytes = 25 << 20;  // The default of PyTorch's DDP.

// Times the backward pass, to find when each weight's gradient is ready to be reduced beside it.
class BackwardPass {
 public:
  BackwardPass(const TimeModel& model, std::span<const Strategy> strategies, const Routing& routing)
      : model_(model), step_(model.step()), strategies_(strategies), routing_(routing) {
    time_operations();
    collect_reductions();
  }

  // Each parameter's group, such that the least time is left exposed.
  std::vector<std::int64_t> best_parameter_groups() const {
    const std::vector<std::int64_t> best = best_groups(reductions_, end_seconds_, model_.network());
    std::vector<std::int64_t> groups(parameter_count_);
    for (std::size_t i = 0; i < best.size(); ++i) groups[parameters_[i]] = best[i];
    return groups;
  }

  Fusion::Exposure exposure_of(std::span<const std::int64_t> parameter_groups) const {
    const auto exposed = [&](const std::vector<std::int64_t>& grouping) {
      return exposed_seconds(reductions_, grouping, end_seconds_, model_.network());
    };
    std::vector<std::int64_t> groups;
    for (const std::size_t parameter : parameters_) groups.push_back(parameter_groups[parameter]);
    return {exposed(groups), exposed(std::vector<std::int64_t>(groups.size())),
            exposed(bucket_groups(reductions_, kBucketBytes))};
  }

  bool reduces_anything() const { return !reductions_.empty(); }

 private:
  bool is(NodeId node, NodeRole role) const { return step_.kind_of(node).role == role; }
  const Candidate& chosen(NodeId node) const {
    return model_.candidate_of(node, strategies_[node]);
  }

  // An operation waits for the gradients of its outputs to be resharded and added up.
  void time_operations() {
    finish_seconds_.resize(step_.nodes.size());
    for (EdgeId id = 0; id < step_.edges.size(); ++id) {
      const StepGraph::Link& edge = step_.edges[id];
      if (is(edge.source, NodeRole::parameter)) continue;
      const bool is_from_operation = is(edge.source, NodeRole::operation);
      double& seconds = finish_seconds_[is_from_operation ? edge.source : edge.reader];
      for (const PlannedStep& step : routing_.of(id).gradient) seconds += step.seconds;
      if (is(edge.reader, NodeRole::tensor)) seconds += chosen(edge.reader).pass.backward;
    }
    for (auto node = static_cast<NodeId>(step_.nodes.size()); node-- > 0;) {
      if (!is(node, NodeRole::operation)) continue;
      end_seconds_ += finish_seconds_[node] + chosen(node).pass.backward +
                      (chosen(node).is_recomputed ? chosen(node).pass.forward : 0);
      finish_seconds_[node] = end_seconds_;
    }
  }

  void collect_reductions() {
    std::map<NodeId, GradientReduction> by_holder;
    for (EdgeId id = 0; id < step_.edges.size(); ++id) {
      const StepGraph::Link& edge = step_.edges[id];
      if (!is(edge.source, NodeRole::parameter)) continue;
      GradientReduction& reduction = by_holder[edge.source];
      reduction.ready_seconds = std::max(reduction.ready_seconds, finish_seconds_[edge.reader]);
      for (const PlannedStep& step : routing_.of(id).gradient) add(step.transfer, reduction);
    }
    std::multimap<double, std::pair<std::size_t, GradientReduction>> by_readiness;
    for (NodeId node = 0; node < step_.nodes.size(); ++node) {
      if (!is(node, NodeRole::parameter)) continue;
      GradientReduction reduction = std::move(by_holder[node]);
      // The all-gather of the updated weight comes after the optimizer.
      for (const Transfer& transfer : chosen(node).transfers) {
        if (transfer.collective != Collective::all_gather) add(transfer, reduction);
      }
      if (!reduction.transfers.empty()) {
        by_readiness.insert({reduction.ready_seconds, {parameter_count_, reduction}});
      }
      ++parameter_count_;
    }
    for (auto& entry : by_readiness) {
      parameters_.push_back(entry.second.first);
      reductions_.push_back(std::move(entry.second.second));
    }
  }

  static void add(const Transfer& transfer, GradientReduction& reduction) {
    if (transfer.collective == Collective::local) return;
    reduction.transfers.push_back(transfer);
    reduction.bytes = std::max(reduction.bytes, transfer.bytes);
  }

  const TimeModel& model_;
  const StepGraph& step_;
  std::span<const Strategy> strategies_;
  const Routing& routing_;
  std::vector<double> finish_seconds_;  // When each operation ends, from the start of the pass.
  double end_seconds_ = 0;
  std::size_t parameter_count_ = 0;
  std::vector<GradientReduction> reductions_;  // In the order in which they become ready.
  std::vector<std::size_t> parameters_;        // The parameter that each reduction belongs to.
};

}  // namespace

std::optional<Fusion> group_gradients(const TimeModel& model, std::span<const Strategy> strategies,
                                      const Routing& routing) {
  const BackwardPass pass(model, strategies, routing);
  if (!pass.reduces_anything()) return std::nullopt;
  Fusion fusion{0, pass.best_parameter_groups(), {}};
  fusion.exposure = pass.exposure_of(fusion.groups);
  return fusion;
}

Fusion::Exposure exposure_of(std::span<const std::int64_t> groups, const TimeModel& model,
                             std::span<const Strategy> strategies) {
  const Routing routing =
      find_paths(model, strategies, Accountant(model, strategies, {}).slower_paths(), {});
  return BackwardPass(model, strategies, routing).exposure_of(groups);
}

}  // namespace shardwright
