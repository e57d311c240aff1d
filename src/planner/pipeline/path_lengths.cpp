#include "planner/pipeline/path_lengths.h"

#include <limits>

namespace shardwright {
namespace {

// Each stage's time is spread over its passes in proportion to their least times.
std::vector<PartActivities> likely_seconds(const Schedule& schedule, const PipelineFloors& floors) {
  std::vector<double> passes(schedule.stages, std::numeric_limits<double>::min());
  for (std::uint32_t part = 0; part < floors.parts.size(); ++part) {
    const Totals& own = floors.parts[part].passes;
    passes[schedule.stage_of(part)] += own.forward + own.backward + own.weight_gradient;
  }
  std::vector<PartActivities> seconds;
  for (std::uint32_t part = 0; part < floors.parts.size(); ++part) {
    const std::uint32_t stage = schedule.stage_of(part);
    const auto scaled = [&](double pass) { return pass / passes[stage] * floors.stages[stage]; };
    const Totals& own = floors.parts[part].passes;
    const double deferred = schedule.splits_backward() ? own.weight_gradient : 0;
    seconds.push_back({scaled(own.forward), scaled(own.backward + own.weight_gradient - deferred),
                       scaled(deferred), floors.sends[part].send, floors.sends[part].send_back});
  }
  return seconds;
}

PassCounts pass_counts_of(const PartActivities& counts, const Schedule& schedule) {
  const double backward = schedule.has_backward ? counts.backward : counts.forward;
  return {counts.forward, backward, schedule.splits_backward() ? counts.weight_gradient : backward};
}

}  // namespace

double least_makespan(const Schedule& schedule, const ScheduleSimulation& simulation,
                      const PipelineFloors& floors) {
  const std::vector<PartActivities> counts =
      simulation.critical_path(likely_seconds(schedule, floors)).counts;
  double seconds = 0;
  for (std::uint32_t stage = 0; stage < schedule.stages; ++stage) {
    double whole_runs = std::numeric_limits<double>::infinity();
    double beyond_parts = floors.stages[stage];
    for (std::uint32_t chunk = 0; chunk < schedule.chunks; ++chunk) {
      const std::uint32_t part = schedule.part_of(stage, chunk);
      const PassCounts passes = pass_counts_of(counts[part], schedule);
      seconds += floors.parts[part].on_path(passes) + counts[part].send * floors.sends[part].send +
                 counts[part].send_back * floors.sends[part].send_back;
      whole_runs = std::min(whole_runs, least_of(passes));
      beyond_parts -= floors.parts[part].all;
    }
    seconds += whole_runs * std::max(beyond_parts, 0.0);
  }
  return seconds;
}

}  // namespace shardwright
