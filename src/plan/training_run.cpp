#include "plan/training_run.h"

namespace shardwright {

TrainingRun::TrainingRun(const TrainingRunOptions& options, const Throughput& throughput,
                         const Breakdown& breakdown, std::int64_t devices)
    : steps((options.tokens.value() - 1) / std::max(throughput.tokens, throughput.examples) + 1),
      days(static_cast<double>(steps) * breakdown.seconds() / (24 * 3600)),
      device_hours(24 * days * static_cast<double>(devices)) {
  if (options.price) cost = *options.price * device_hours;
}

}  // namespace shardwright
