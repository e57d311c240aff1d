#pragma once

#include "plan/figures.h"
#include "plan/time/routing.h"

namespace shardwright {

// Divides the predicted time by layer and by collective. A weight's update and reshardings count
// for the layer that reads it.
StepProfile profile_time(const TimeModel& model, std::span<const Strategy> strategies,
                         const Routing& routing);

}  // namespace shardwright
