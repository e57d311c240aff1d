#include "plan/plan.h"

#include <array>

namespace shardwright {

std::optional<TrainingRun> ModelPlan::training_run() const {
  if (!run_options.tokens || !throughput || !breakdown) return std::nullopt;
  return TrainingRun(run_options, *throughput, *breakdown, deployment.device_count());
}

std::string_view name_of(Status status) {
  constexpr std::array<std::string_view, 4> kNames{"optimal", "feasible", "infeasible", "unknown"};
  return kNames[static_cast<std::size_t>(status)];
}

}  // namespace shardwright
