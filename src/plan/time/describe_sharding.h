#pragma once

#include <span>

#include "cost/time/time_model.h"
#include "plan/sharding.h"

namespace shardwright {

// A plan's entries, which go by name, for the strategies of the time model's nodes. The result
// keeps the model alive.
Sharding describe_sharding(const TimeModel& model, std::span<const Strategy> strategies);

}  // namespace shardwright
