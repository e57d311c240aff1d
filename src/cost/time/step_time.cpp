#include "cost/time/step_time.h"

#include <algorithm>

namespace shardwright {
namespace {

// A pass takes the longer of its own work and its traffic. These are the weights that pick the
// longer one from the totals.
struct PassWeights {
  Totals forward;
  Totals backward;
  Totals weight_gradient;
};

PassWeights longer_sides(const Totals& totals, bool splits_backward, bool limits_overlap) {
  PassWeights weights{{.forward = 1}, {.backward = 1}, {}};
  (splits_backward ? weights.weight_gradient : weights.backward).weight_gradient = 1;
  if (!limits_overlap) return weights;
  if (totals.forward_traffic > totals.forward) weights.forward = {.forward_traffic = 1};
  if (totals.backward_traffic > weighted_sum(weights.backward, totals)) {
    weights.backward = {.backward_traffic = 1};
  }
  return weights;
}

}  // namespace

// An interleaved stage ends its last chunk's backward passes long before its first chunk's.
OverlapWindow::OverlapWindow(const Schedule& schedule) {
  const double chunks = schedule.chunks;
  micro_batches = schedule.kind == ScheduleKind::interleaved
                      ? (static_cast<double>(schedule.group_size()) * (chunks - 1) + 1) / chunks
                      : 1;
  makespan_share = micro_batches /
                   (static_cast<double>(schedule.micro_batches) + (schedule.stages - 1) / chunks);
}

std::vector<StepEnding> endings_of(const Schedule& schedule, bool limits_overlap) {
  std::vector<StepEnding> endings{{1, {.update = 1}}};
  if (!limits_overlap) return endings;
  const OverlapWindow window(schedule);
  endings.push_back({1 - window.makespan_share,
                     {.forward_traffic = window.micro_batches,
                      .backward_traffic = window.micro_batches,
                      .update = 1,
                      .step_traffic = 1}});
  return endings;
}

StepTimer::StepTimer(const Schedule& schedule, bool limits_overlap)
    : schedule_(schedule), limits_overlap_(limits_overlap) {
  if (schedule.stages > 1) simulation_.emplace(schedule);
}

ScheduleSimulation::CriticalPath StepTimer::critical_path(
    std::span<const PartActivities> seconds) const {
  if (simulation_) return simulation_->critical_path(seconds);
  const auto count = static_cast<double>(schedule_.micro_batches);
  return {count * (seconds[0].forward + seconds[0].backward), {{count, count}}};
}

StepTime StepTimer::time_of(std::span<const Totals> parts) const {
  StepTime time;
  std::vector<PassWeights> sides;
  for (const Totals& part : parts) {
    const PassWeights& side =
        sides.emplace_back(longer_sides(part, schedule_.splits_backward(), limits_overlap_));
    time.parts.push_back({weighted_sum(side.forward, part), weighted_sum(side.backward, part),
                          weighted_sum(side.weight_gradient, part), part.send, part.send_back});
  }
  const ScheduleSimulation::CriticalPath path = critical_path(time.parts);
  time.makespan_seconds = path.seconds;
  for (std::size_t part = 0; part < parts.size(); ++part) {
    const PartActivities& counts = path.counts[part];
    Totals& weights =
        time.critical.emplace_back(Totals{.send = counts.send, .send_back = counts.send_back});
    weights.add(sides[part].forward, counts.forward);
    weights.add(sides[part].backward, counts.backward);
    weights.add(sides[part].weight_gradient, counts.weight_gradient);
  }
  add_end_of_step(parts, time);
  if (time.critical == Objective{plain_weights(schedule_)}) time.critical.clear();
  return time;
}

void StepTimer::add_end_of_step(std::span<const Totals> parts, StepTime& time) const {
  std::vector<Totals> stages(schedule_.stages);
  for (std::uint32_t part = 0; part < parts.size(); ++part) {
    stages[schedule_.stage_of(part)].add(parts[part]);
  }
  StepEnding latest{1, {.update = 1}};
  std::uint32_t latest_stage = 0;
  for (const StepEnding& ending : endings_of(schedule_, limits_overlap_)) {
    for (std::uint32_t stage = 0; stage < stages.size(); ++stage) {
      const double seconds = ending.makespan_weight * time.makespan_seconds +
                             weighted_sum(ending.weights, stages[stage]);
      if (seconds <= time.seconds) continue;
      time.seconds = seconds;
      latest = ending;
      latest_stage = stage;
    }
  }
  for (std::uint32_t part = 0; part < parts.size(); ++part) {
    Totals weights = schedule_.stage_of(part) == latest_stage ? latest.weights : Totals();
    weights.add(time.critical[part], latest.makespan_weight);
    time.critical[part] = weights;
  }
}

Totals plain_weights(const Schedule& schedule) {
  const double passes = static_cast<double>(schedule.micro_batches) / schedule.stages;
  return {.forward = passes,
          .backward = passes,
          .weight_gradient = passes,
          .update = 1.0 / schedule.stages};
}

}  // namespace shardwright
