#pragma once

#include <vector>

#include "base/lazy.h"
#include "cost/time/step_time.h"
#include "schedule/in_flight.h"
#include "schedule/long_paths.h"

namespace shardwright {

// What follows from a schedule alone, and serves all recipes that have it. Thread-safe.
class ScheduleFacts {
 public:
  struct Stage {
    // A path runs all of the stage this often, and the parts before its first one that often.
    double own_runs = 0;
    double earlier_runs = 0;
    // The mean of the paths through all parts runs each of the stage's parts at least this often.
    // No stage has more than the one before.
    double mean_runs = 0;
    double received_parts = 0;            // Those that get their input from another stage.
    std::vector<std::int64_t> in_flight;  // By chunk, at one moment.
  };

  explicit ScheduleFacts(const Schedule& schedule);

  const Schedule& schedule() const { return schedule_; }
  const std::vector<Stage>& stages() const { return stages_; }
  const std::vector<StepEnding>& endings() const { return endings_; }
  std::uint32_t stage_of_head() const { return schedule_.stage_of(schedule_.part_count() - 1); }

  // These two take longer, and are worked out when first asked for.
  const std::vector<Moment>& fullest_moments_of(std::uint32_t stage) const;
  const StepTimer& timer() const;

 private:
  void count_mean_runs();

  Schedule schedule_;
  std::vector<Stage> stages_;
  std::vector<StepEnding> endings_;
  std::vector<Lazy<std::vector<Moment>>> moments_;
  Lazy<StepTimer> timer_;
};

}  // namespace shardwright
