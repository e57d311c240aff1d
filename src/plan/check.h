#pragma once

#include "plan/priced_model.h"

// Each function works out a plan's cost and memory from its choices, and throws an InputError that
// names the first claim that is false. Only a search proves a lower bound, so here a bound is only
// held against the plan's other figures.
namespace shardwright {

void check_plan(const Problem& problem, const Plan& plan);
// Collective. Returns all that follows from the plan's choices, to compare with what else its file
// says.
ModelPlan check_plan(const PricedModel& model, const Plan& plan, const Communicator& ranks = {});

}  // namespace shardwright
