#pragma once

#include <optional>

#include "plan/figures.h"
#include "shardwright/options.h"

namespace shardwright {

// What a whole run of training is predicted to take, with no restarts or evaluations.
struct TrainingRun {
  // `options` must have tokens. They count examples if the input is not made of tokens.
  TrainingRun(const TrainingRunOptions& options, const Throughput& throughput,
              const Breakdown& breakdown, std::int64_t devices);

  std::int64_t steps;
  double days;
  double device_hours;
  std::optional<double> cost;
};

}  // namespace shardwright
