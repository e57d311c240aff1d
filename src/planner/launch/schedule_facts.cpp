#include "planner/launch/schedule_facts.h"

#include "planner/pipeline/path_lengths.h"

namespace shardwright {

ScheduleFacts::ScheduleFacts(const Schedule& schedule)
    : schedule_(schedule), endings_(endings_of(schedule, true)), moments_(schedule.stages) {
  const auto all = static_cast<double>(schedule.micro_batches);
  if (schedule.stages == 1) {
    stages_.push_back({.own_runs = all, .mean_runs = all, .in_flight = {1}});
    return;
  }
  for (std::uint32_t stage = 0; stage < schedule.stages; ++stage) {
    const LongPath path = long_paths_through(schedule, stage).front();
    stages_.push_back({.own_runs = least_of(path.own),
                       .earlier_runs = least_of(path.before),
                       .mean_runs = std::numeric_limits<double>::infinity(),
                       .in_flight = most_even_in_flight(schedule, stage)});
  }
  for (std::uint32_t part = 1; part < schedule.part_count(); ++part) {
    const std::uint32_t stage = schedule.stage_of(part);
    if (stage != schedule.stage_of(part - 1)) ++stages_[stage].received_parts;
  }
  count_mean_runs();
}

void ScheduleFacts::count_mean_runs() {
  const std::uint32_t count = schedule_.part_count();
  std::vector<double> runs(count);
  double later_paths = 0;
  for (std::uint32_t part = count; part-- > 0;) {
    const LongPath path = long_paths_through(schedule_, part).front();
    runs[part] += later_paths;
    later_paths += least_of(path.before);
    for (std::uint32_t chunk = 0; chunk < schedule_.chunks; ++chunk) {
      const std::uint32_t own = schedule_.part_of(schedule_.stage_of(part), chunk);
      runs[own] += least_of(own < part ? path.own_earlier : path.own);
    }
  }
  for (std::uint32_t part = 0; part < count; ++part) {
    double& least = stages_[schedule_.stage_of(part)].mean_runs;
    least = std::min(least, runs[part] / count);
  }
  for (std::uint32_t stage = 1; stage < schedule_.stages; ++stage) {
    stages_[stage].mean_runs = std::min(stages_[stage].mean_runs, stages_[stage - 1].mean_runs);
  }
}

const std::vector<Moment>& ScheduleFacts::fullest_moments_of(std::uint32_t stage) const {
  return moments_[stage].get([&] { return fullest_moments(schedule_, stage); });
}

const StepTimer& ScheduleFacts::timer() const {
  return timer_.get([&] { return StepTimer(schedule_); });
}

}  // namespace shardwright
