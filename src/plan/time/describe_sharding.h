#pragma once

#include <span>

#include "cost/time/time_model.h"
#include "plan/sharding.h"

// Converts between the strategies of the time model's nodes and a plan's entries, which go by name.
namespace shardwright {

Sharding describe_sharding(const TimeModel& model, std::span<const Strategy> strategies);

// Finds the strategies that `sharding` describes. Throws an InputError that names the first
// entry that is missing, left over, or not what any strategy gives.
std::vector<Strategy> recognise_sharding(const TimeModel& model, const Sharding& sharding);

}  // namespace shardwright
