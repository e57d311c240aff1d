#pragma once

#include "plan/priced_model.h"

// Each function works out a plan's cost and memory from its choices, and throws an InputError that
// names the first claim that is false. Only a search proves a lower bound, so here a bound is only
// held against the plan's other figures.
namespace shardwright {

struct CheckedPlan {
  std::vector<Strategy> strategies;
  ModelPlan truth;  // All that follows from them, to compare with what else the plan's file says.
};

void check_plan(const Problem& problem, const Plan& plan);
// Collective.
CheckedPlan check_plan(const PricedModel& model, const Plan& plan, const Communicator& ranks = {});

}  // namespace shardwright
