#include "plan/time/gradient_groups.h"

#include <algorithm>
#include <numeric>

#include "cost/time/overlap.h"
#include "plan/time/accountant.h"
#include "plan/time/describer.h"

namespace shardwright {
namespace {

constexpr double kBucketBytes = 25 << 20;  // The default of PyTorch's DDP.

// Times the backward pass, to find when each weight's gradient is ready to be reduced beside it.
class BackwardPass {
 public:
  BackwardPass(const TimeModel& model, std::span<const Strategy> strategies, const Routing& routing)
      : model_(model), step_(model.step()), strategies_(strategies), routing_(routing) {
    collect_reductions(time_operations());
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
    groups.reserve(parameters_.size());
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

  // Returns when each kernel ends, from the start of the pass. A kernel waits for the gradients of
  // its outputs to be resharded and added up.
  std::vector<double> time_operations() {
    std::vector<double> finish_seconds(step_.kernel_count);
    for (EdgeId id = 0; id < step_.edges.size(); ++id) {
      const StepGraph::Link edge = step_.edges[id];
      if (is(edge.source, NodeRole::parameter)) continue;
      double& seconds =
          finish_seconds[edge.source < step_.kernel_count ? edge.source : edge.reader];
      for (const PlannedStep& step : routing_.of(id).gradient) seconds += step.seconds;
      if (is(edge.reader, NodeRole::tensor)) seconds += chosen(edge.reader).pass.backward;
    }
    for (NodeId kernel = step_.kernel_count; kernel-- > 0;) {
      const Candidate& candidate = chosen(kernel);
      end_seconds_ += finish_seconds[kernel] + candidate.pass.backward +
                      (candidate.is_recomputed ? candidate.pass.forward : 0);
      finish_seconds[kernel] = end_seconds_;
    }
    return finish_seconds;
  }

  // The collectives that reduce a weight's gradient. The all-gather of the updated weight is not
  // among them, since it comes after the optimizer.
  std::vector<Transfer> transfers_of(NodeId weight) const {
    std::vector<Transfer> transfers;
    for (const EdgeId id : step_.edges_by_source[weight]) {
      for (const PlannedStep& step : routing_.of(id).gradient) transfers.push_back(step.transfer);
    }
    for (const Transfer& transfer : chosen(weight).transfers) {
      if (transfer.collective != Collective::all_gather) transfers.push_back(transfer);
    }
    std::erase_if(transfers,
                  [](const Transfer& one) { return one.collective == Collective::local; });
    return transfers;
  }

  std::span<const Transfer> shared_transfers_of(NodeId weight) {
    Signature signature;
    signature.add(&chosen(weight));
    for (const EdgeId id : step_.edges_by_source[weight]) signature.add(routing_.paths_by_edge[id]);
    return transfers_.get(signature, [&] { return transfers_of(weight); });
  }

  void collect_reductions(const std::vector<double>& finish_seconds) {
    const PackedList weights = holders_of(step_, NodeRole::parameter);
    parameter_count_ = weights.size();
    std::vector<double> ready_seconds(weights.size());
    for (std::uint32_t i = 0; i < weights.size(); ++i) {
      for (const EdgeId id : step_.edges_by_source[weights[i]]) {
        ready_seconds[i] = std::max(ready_seconds[i], finish_seconds[step_.edges[id].reader]);
      }
    }
    std::vector<std::uint32_t> order(weights.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](std::uint32_t i) { return ready_seconds[i]; });
    reductions_.reserve(weights.size());
    for (const std::uint32_t i : order) {
      const std::span<const Transfer> transfers = shared_transfers_of(weights[i]);
      if (transfers.empty()) continue;
      parameters_.push_back(i);
      reductions_.push_back(
          {ready_seconds[i], transfers, std::ranges::max(transfers, {}, &Transfer::bytes).bytes});
    }
  }

  const TimeModel& model_;
  const StepGraph& step_;
  std::span<const Strategy> strategies_;
  const Routing& routing_;
  double end_seconds_ = 0;
  std::size_t parameter_count_ = 0;
  Memo<std::vector<Transfer>> transfers_;
  std::vector<GradientReduction> reductions_;  // In the order in which they become ready.
  PackedList parameters_;                      // The parameter that each reduction belongs to.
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
