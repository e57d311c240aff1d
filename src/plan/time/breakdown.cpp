#include "plan/time/breakdown.h"

namespace shardwright {

Breakdown break_down(const Accountant& accountant) {
  const Deployment& deployment = accountant.model().deployment();
  const double stages = deployment.pipeline.stages;
  const std::vector<PartAccount>& accounts = accountant.accounts();
  PartAccount all;
  for (const PartAccount& part : accounts) all.add(part);
  Breakdown result{all.model_flops, all.compute_seconds / stages, all.communication_seconds};
  for (std::size_t i = 0; i < kCollectiveCount; ++i) {
    result.bytes_sent[i] = all.bytes_sent[i] / stages;
  }
  result.memory = accountant.memory_at(std::array{accountant.peak().time}).front();

  // The communication so far is that of the plain sum. It is infinite if the plan is forbidden.
  const StepTime time = accountant.step_time(accounts);
  if (std::isinf(all.communication_seconds) || (stages == 1 && time.critical.empty()))
    return result;
  if (stages > 1) {
    double busy_seconds = 0;
    for (const PartActivities& part : time.parts) {
      busy_seconds += static_cast<double>(deployment.micro_batches) *
                      (part.forward + part.backward + part.weight_gradient);
    }
    result.bubble_seconds = std::max(time.makespan_seconds - busy_seconds / stages, 0.0);
  }
  result.communication_seconds =
      std::max(time.seconds - result.compute_seconds - result.bubble_seconds, 0.0);
  return result;
}

Breakdown break_down(const TimeModel& model, std::span<const Strategy> strategies,
                     const Communicator& ranks) {
  return break_down(Accountant(model, strategies, ranks));
}

std::vector<MemoryByKind> memory_over_step(const Accountant& accountant) {
  constexpr std::size_t kMostRuns = 256;
  const StepGraph& step = accountant.model().step();
  TimePoint begin = 0;
  std::size_t length = step.step_count;
  if (!step.stage_starts.empty()) {
    const auto next = std::ranges::upper_bound(step.stage_starts, accountant.peak().time);
    begin = next[-1];
    length = next[0] - begin;
  }
  const std::size_t count = std::min(length, kMostRuns);
  std::vector<TimePoint> bounds{begin};
  for (std::size_t run = 1; run <= count; ++run) bounds.push_back(begin + run * length / count);
  std::vector<TimePoint> points;
  for (const SharedProfile::Point& peak : accountant.profile().peaks_between(bounds)) {
    points.push_back(peak.time);
  }
  return accountant.memory_at(points);
}

std::vector<Holder> largest_at_peak(const TimeModel& model, std::span<const Strategy> strategies) {
  constexpr std::size_t kCount = 5;
  const Accountant accountant(model, strategies, Communicator());
  const std::vector<Bytes> held = accountant.bytes_by_node(accountant.peak().time);
  std::vector<Holder> holders;
  for (NodeId node = 0; node < held.size(); ++node) {
    if (held[node] > 0) holders.push_back({model.name_of(node), held[node]});
  }
  std::ranges::stable_sort(holders, std::greater{}, &Holder::bytes);
  holders.resize(std::min(holders.size(), kCount));
  return holders;
}

}  // namespace shardwright
