#pragma once

#include <optional>
#include <span>

#include "cost/time/totals.h"
#include "schedule/simulation.h"

// The one formula for the time of a step, with stages or without. It is the maximum of many linear
// functions of the totals, none with a negative weight. So each of those functions, and any mean of
// them, is a lower bound that the search can minimise. docs/cost-model.md explains the formula.
namespace shardwright {

struct StepTime {
  double seconds = 0;
  double makespan_seconds = 0;  // From the first forward pass to the end of the last backward pass.
  std::vector<PartActivities> parts;
  Objective critical;  // The linear function that is the largest for these totals.
};

// The traffic that is done once a step can run beside the first forward and last backward passes.
struct OverlapWindow {
  explicit OverlapWindow(const Schedule& schedule);

  double micro_batches;  // How many micro-batches' work a stage does in those passes.
  double makespan_share;
};

// A step takes at least this share of the makespan, plus this function of any stage's totals.
struct StepEnding {
  double makespan_weight = 1;
  Totals weights;
};

// Clipping the gradients is a barrier, so the slowest stage's update adds in full. If a stage's
// traffic does not fit in the overlap window, that traffic takes the window's place.
std::vector<StepEnding> endings_of(const Schedule& schedule, bool limits_overlap);

class StepTimer {
 public:
  // Unless it `limits_overlap`, compute hides any amount of traffic.
  explicit StepTimer(const Schedule& schedule, bool limits_overlap = true);

  // Takes the totals of each part.
  StepTime time_of(std::span<const Totals> parts) const;

 private:
  ScheduleSimulation::CriticalPath critical_path(std::span<const PartActivities> seconds) const;
  void add_end_of_step(std::span<const Totals> parts, StepTime& time) const;

  Schedule schedule_;
  bool limits_overlap_;
  std::optional<ScheduleSimulation> simulation_;  // One stage needs none.
};

// Each part's weights in the plain sum, which is a mean over the stages.
Totals plain_weights(const Schedule& schedule);

}  // namespace shardwright
