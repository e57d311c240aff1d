#pragma once

#include "problem/solution.h"

// Arithmetic on what several searches have found out about one problem.
namespace shardwright {

// Each is kForbidden if there is no plan, or none can exist.
Cost cost_of(const Solution& solution);
Cost bound_of(const Solution& solution);

// The cheaper plan and the higher bound. Throws a std::logic_error if a bound is above a plan's
// cost by more than `rounding`, since one of the searches is then wrong.
Solution combined(Solution one, Solution other, Cost rounding = 0);

// Keeps only the plan. A restricted problem's bound says nothing about the full problem.
Solution without_bound(Solution solution);
// Keeps only the bound. A relaxation's plan need not be one of the full problem.
Solution only_bound(Cost lower_bound);
// A bound this high shows that a plan of this cost is within `gap` of the best.
Cost cutoff_below(Cost cost, double gap);
Solution proved_infeasible(std::string reason);

}  // namespace shardwright
