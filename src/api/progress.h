#pragma once

#include "plan/plan.h"
#include "problem/solution.h"
#include "shardwright/shardwright.h"

namespace shardwright {

// Where a search stands, in the problem's own unit. A contest problem has no `cost_unit`. An
// `activity` is shown in place of the round.
Progress describe_progress(const Solution& standing, std::int64_t rounds, double seconds,
                           CostModel model, std::optional<double> cost_unit,
                           std::string_view activity = "");

// Adds the milestone if it brings a cheaper plan or a higher bound. A long history is thinned out.
void remember(Milestone latest, std::vector<Milestone>& history);

}  // namespace shardwright
