#pragma once

#include "plan/figures.h"
#include "plan/time/routing.h"

namespace shardwright {

// The predicted time, by layer and by collective. A weight's update and moves go with its readers.
StepProfile profile_time(const TimeModel& model, std::span<const Strategy> strategies,
                         const Routing& routing);

}  // namespace shardwright
