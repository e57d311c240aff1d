#pragma once

#include "plan/plan.h"

namespace shardwright {

// Throws an InputError if a model's baselines, recipe, meshes, frontier or shortfall contradict
// themselves or the plan. Nothing is priced again, so figures that agree may still be false. Two
// costs count as equal if they differ by no more than `slack`.
void check_alternatives(const Plan& plan, double slack);

}  // namespace shardwright
