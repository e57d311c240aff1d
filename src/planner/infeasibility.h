#pragma once

#include "planner/formulation.h"
#include "planner/planner_input.h"

namespace shardwright {

// Collective. Of a model for which no plan was found within its limit. It raises the limit by
// bisection, as far as the deadline allows. Nothing, if it finds no plan at all.
std::optional<InfeasibilityReport> explain_infeasibility(const PlannerInput& instance,
                                                         const TimeModel& model,
                                                         const SearchSettings& settings,
                                                         const Communicator& ranks);

std::string infeasibility_text(const InfeasibilityReport& infeasibility, const Plan& plan);

}  // namespace shardwright
