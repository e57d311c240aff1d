#include "plan/time/timeline.h"

#include <deque>

namespace shardwright {
namespace {

constexpr std::size_t kGathersAhead = 8;  // About a layer's weights.

// One kernel's forward or backward pass, in seconds.
struct Pass {
  double gather = 0;  // The gathers of its weights, which must end before it starts.
  double work = 0;
  double reduction = 0;  // The reductions of its gradients, which start once it has ended.
};

// Returns when the last pass and the last reduction have both ended.
double play(std::span<const Pass> passes) {
  double now = 0;
  double stream_free = 0;
  std::deque<double> arrivals;
  auto unfetched = passes.begin();
  for (const Pass& pass : passes) {
    for (; unfetched != passes.end() && arrivals.size() < kGathersAhead; ++unfetched) {
      if (unfetched->gather == 0) continue;
      stream_free = std::max(stream_free, now) + unfetched->gather;
      arrivals.push_back(stream_free);
    }
    if (pass.gather > 0) {
      now = std::max(now, arrivals.front());
      arrivals.pop_front();
    }
    now += pass.work;
    if (pass.reduction > 0) stream_free = std::max(stream_free, now) + pass.reduction;
  }
  return std::max(now, stream_free);
}

double seconds_of(const std::vector<PlannedStep>& steps) {
  double seconds = 0;
  for (const PlannedStep& step : steps) seconds += step.seconds;
  return seconds;
}

class Simulator {
 public:
  Simulator(const TimeModel& model, std::span<const Strategy> strategies, const Routing& routing)
      : model_(model),
        step_(model.step()),
        strategies_(strategies),
        each_(2 * std::size_t{step_.kernel_count}),
        once_(each_.size()),
        has_updated_(step_.nodes.size()) {
    for (NodeId node = 0; node < step_.kernel_count; ++node) add_kernel(node);
    for (EdgeId id = 0; id < step_.edges.size(); ++id) add_edge(step_.edges[id], routing.of(id));
  }

  Throughput run() const {
    std::vector<Pass> last = each_;
    Throughput timeline;
    const auto count = static_cast<double>(model_.deployment().micro_batches);
    timeline.communication_seconds = count * waiting_seconds_;
    double compute_seconds = -count * waiting_seconds_;
    for (std::size_t i = 0; i < last.size(); ++i) {
      last[i].gather += once_[i].gather;
      last[i].reduction += once_[i].reduction;
      timeline.communication_seconds +=
          count * (each_[i].gather + each_[i].reduction) + once_[i].gather + once_[i].reduction;
      compute_seconds += count * each_[i].work;
    }
    const double seconds = (count - 1) * play(each_) + play(last);
    timeline.exposed_seconds =
        std::clamp(seconds - compute_seconds, 0.0, timeline.communication_seconds);
    return timeline;
  }

 private:
  const Candidate& chosen(NodeId node) const {
    return model_.candidates_of(node)[strategies_[node]];
  }
  std::size_t backward(NodeId kernel) const { return each_.size() - 1 - kernel; }

  void wait(std::size_t pass, double seconds) {
    each_[pass].work += seconds;
    waiting_seconds_ += seconds;
  }

  void add_kernel(NodeId node) {
    const Candidate& own = chosen(node);
    each_[node].work = own.pass.forward;
    each_[backward(node)].work = own.pass.backward + (own.is_recomputed ? own.pass.forward : 0);
    const double all_passes =
        own.communication_seconds / static_cast<double>(model_.deployment().micro_batches);
    const double forward = own.communication_seconds / static_cast<double>(own.transfer_count);
    wait(node, forward);
    wait(backward(node), all_passes - forward);
  }

  void add_edge(const StepGraph::Link& edge, const ReshardingPath& path) {
    const NodeId kernel = edge.reader < step_.kernel_count ? edge.reader : edge.source;
    const auto reshardings = model_.edge_costs(edge.kind).reshardings(strategies_[edge.source],
                                                                      strategies_[edge.reader]);
    const std::int64_t count = model_.deployment().micro_batches;
    const double forward = seconds_of(path.value);
    const double again = reshardings[0].count > count ? forward : 0;
    if (step_.kind_of(edge.source).role != NodeRole::parameter) {
      wait(kernel, forward);
      wait(backward(kernel), again + seconds_of(path.gradient));
      if (kernel == edge.source && edge.reader >= step_.kernel_count)
        each_[backward(kernel)].work += chosen(edge.reader).pass.backward;
      return;
    }
    each_[kernel].gather += forward;
    each_[backward(kernel)].gather += again;
    (reshardings[1].count == count ? each_ : once_)[backward(kernel)].reduction +=
        seconds_of(path.gradient);
    // A weight's first reader needs the updated values, and is the last to add to the gradient.
    if (has_updated_[edge.source]) return;
    has_updated_[edge.source] = true;
    for (const Transfer& transfer : chosen(edge.source).transfers) {
      const bool is_gather = transfer.collective == Collective::all_gather;
      (is_gather ? once_[kernel].gather : once_[backward(kernel)].reduction) +=
          model_.network().seconds(transfer);
    }
  }

  const TimeModel& model_;
  const StepGraph& step_;
  std::span<const Strategy> strategies_;
  // The forward passes and then the backward ones: what each micro-batch does, and what only the
  // last micro-batch of a step adds.
  std::vector<Pass> each_;
  std::vector<Pass> once_;
  std::vector<bool> has_updated_;
  double waiting_seconds_ = 0;  // The part of one micro-batch's work that is communication.
};

}  // namespace

Throughput describe_throughput(const TimeModel& model, std::span<const Strategy> strategies,
                               const Routing& routing) {
  Throughput throughput = Simulator(model, strategies, routing).run();
  const Batching& batching = model.analysis().batching;
  throughput.examples = batching.batch_size();
  throughput.tokens =
      batching.sequence_length() > 1 ? throughput.examples * batching.sequence_length() : 0;
  for (const NodeId first : model.step().layer_starts) {
    if (model.candidates_of(first)[strategies[first]].is_recomputed) ++throughput.recomputed_layers;
  }
  return throughput;
}

}  // namespace shardwright
