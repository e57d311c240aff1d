#include "plan/time/breakdown.h"

namespace shardwright {

Breakdown break_down(const Accountant& accountant) {
  const Deployment& deployment = accountant.model().deployment();
  const double stages = deployment.pipeline.stages;
  const std::vector<PartAccount> accounts = accountant.accounts();
  PartAccount all;
  for (const PartAccount& part : accounts) all.add(part);
  Breakdown result{all.model_flops, all.compute_seconds / stages, all.communication_seconds};
  for (std::size_t i = 0; i < kCollectiveCount; ++i) {
    result.bytes_sent[i] = all.bytes_sent[i] / stages;
  }
  result.memory = accountant.memory_at(std::array{accountant.fullest_point()}).front();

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
  const Bytes* const all = accountant.profile().data();
  std::span<const Bytes> profile = accountant.profile();
  if (const std::vector<TimePoint>& starts = accountant.model().step().stage_starts;
      !starts.empty()) {
    const auto next = std::ranges::upper_bound(starts, accountant.fullest_point());
    profile = {all + next[-1], all + next[0]};
  }
  const std::size_t count = std::min(profile.size(), kMostRuns);
  std::vector<TimePoint> points;
  for (std::size_t run = 0; run < count; ++run) {
    points.push_back(std::max_element(profile.data() + run * profile.size() / count,
                                      profile.data() + (run + 1) * profile.size() / count) -
                     all);
  }
  return accountant.memory_at(points);
}

std::vector<Holder> largest_at_peak(const TimeModel& model, std::span<const Strategy> strategies) {
  constexpr std::size_t kCount = 5;
  const Accountant accountant(model, strategies, Communicator());
  const std::vector<Bytes> held = accountant.bytes_by_node(accountant.fullest_point());
  std::vector<Holder> holders;
  for (NodeId node = 0; node < held.size(); ++node) {
    if (held[node] > 0) holders.push_back({std::string(model.name_of(node)), held[node]});
  }
  std::ranges::stable_sort(holders, std::greater{}, &Holder::bytes);
  holders.resize(std::min(holders.size(), kCount));
  return holders;
}

}  // namespace shardwright
