#pragma once

#include "api/request/instance.h"
#include "planner/formulation.h"

namespace shardwright {

// Collective. Of a model for which no plan was found within its limit. It raises the limit by
// bisection, as far as the deadline allows. Nothing, if it finds no plan at all.
std::optional<Shortfall> measure_shortfall(const Workload& workload, const TimeModel& model,
                                           const SearchSettings& settings,
                                           const Communicator& ranks);

std::string shortfall_text(const Shortfall& shortfall, const Plan& plan);

}  // namespace shardwright
