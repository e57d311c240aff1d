#pragma once

#include "plan/plan.h"

// Each recomputes a plan's cost and memory from its choices, and throws an InputError that names
// the first claim that is false. Of the lower bound, only its agreement with the cost can be
// checked.
namespace shardwright {

void check_plan(const Problem& problem, const Plan& plan);
void check_plan(const TimeModel& model, const Plan& plan);

}  // namespace shardwright
