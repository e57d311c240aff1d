#pragma once

#include "planner/formulation.h"
#include "planner/planner_input.h"

namespace shardwright {

struct Explanation {
  InfeasibilityReport report;
  std::vector<Strategy> smallest_plan;
};

// Collective. For a model that has no plan within its memory limit, finds by bisection the least
// limit that gives one, as far as the deadline allows. Returns nothing if no limit does.
std::optional<Explanation> explain_infeasibility(const PlannerInput& input, const TimeModel& model,
                                                 const SearchSettings& settings,
                                                 const Communicator& ranks);

std::string infeasibility_text(const InfeasibilityReport& infeasibility, const Plan& plan);

}  // namespace shardwright
