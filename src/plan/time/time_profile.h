#pragma once

#include "cost/strategies/node_choice.h"
#include "plan/figures.h"
#include "plan/time/routing.h"

namespace shardwright {

// Divides the predicted time by layer and by collective. A weight's update and reshardings count
// for the layer that reads it. Without stages the times add up to the step. With stages they are
// those of the device that runs the layer, and leave out what it waits for beyond exposed shares.
StepProfile profile_time(const TimeModel& model, std::span<const Strategy> strategies,
                         std::span<const NodeChoice> choices, const Routing& routing,
                         const Breakdown& breakdown);

Throughput describe_throughput(const TimeModel& model, std::span<const Strategy> strategies,
                               std::span<const NodeChoice> choices, const Totals& all_parts);

}  // namespace shardwright
