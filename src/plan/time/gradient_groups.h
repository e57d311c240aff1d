#pragma once

#include <span>

#include "plan/figures.h"
#include "plan/time/routing.h"

// Advice on which gradients of a finished plan to reduce together. It changes neither the
// strategies nor their cost.
namespace shardwright {

// The groups that leave the least time exposed after the backward pass. Returns nothing if no
// gradient is reduced.
std::optional<Fusion> group_gradients(const TimeModel& model, std::span<const Strategy> strategies,
                                      const Routing& routing);

// The time that other groups, one for each parameter, would leave exposed.
Fusion::Exposure exposure_of(std::span<const std::int64_t> groups, const TimeModel& model,
                             std::span<const Strategy> strategies);

}  // namespace shardwright
