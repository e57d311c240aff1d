#pragma once

#include <span>
#include <vector>

#include "schedule/schedule.h"

namespace shardwright {

// One number for each thing that a part does for a micro-batch: its seconds, or how often it lies
// on a path.
struct PartActivities {
  double forward = 0;
  double backward = 0;         // All of the backward pass, unless the schedule splits it.
  double weight_gradient = 0;  // Only if the schedule splits the backward pass.
  double send = 0;             // Its inputs' way from the part before.
  double send_back = 0;        // Their gradients' way back.
};

struct TimedItem {
  Item item;
  double start_seconds = 0;
  double end_seconds = 0;
};

// A schedule as a graph of dependencies. Each stage runs its items in order, each as early as it
// can. A send delays its receiver and occupies neither stage, but the sends from one stage to
// another take turns on their link.
class ScheduleSimulation {
 public:
  struct CriticalPath {
    double seconds = 0;  // The makespan.
    // The order of the items does not depend on their times. So with any other times, these counts
    // still give the length of a path, which is a lower bound on the makespan.
    std::vector<PartActivities> counts;
  };

  // The work and memory of a simulation grow with the parts times the micro-batches.
  static constexpr std::int64_t kMostPartRuns = std::int64_t{1} << 20;
  static bool can_simulate(const Schedule& schedule) {
    return schedule.micro_batches <= kMostPartRuns / schedule.part_count();
  }

  explicit ScheduleSimulation(const Schedule& schedule);

  // Both take the seconds of each part.
  CriticalPath critical_path(std::span<const PartActivities> seconds) const;
  std::vector<TimedItem> timeline(std::span<const PartActivities> seconds) const;

 private:
  class Builder;

  // An item or a send. It starts when two earlier activities have ended. Number 0 takes no time.
  struct Activity {
    std::uint32_t part = 0;
    std::uint32_t field = 0;        // Which of PartActivities it is.
    std::uint32_t after_own = 0;    // The one before it on its stage or link.
    std::uint32_t after_input = 0;  // The one whose result it needs.
  };

  std::vector<double> end_seconds(std::span<const PartActivities> seconds) const;

  std::vector<Activity> activities_{1};  // Each comes after those that it waits for.
};

}  // namespace shardwright
