#include "planner/solutions.h"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include "search/presolve/presolved_problem.h"

namespace shardwright {

Cost cost_of(const Solution& solution) {
  return has_plan(solution.status) ? solution.cost : kForbidden;
}

Cost bound_of(const Solution& solution) {
  return solution.status == Status::infeasible ? kForbidden : solution.lower_bound;
}

Solution combined(Solution one, Solution other, Cost rounding) {
  const Cost cost = std::min(cost_of(one), cost_of(other));
  const Cost bound = std::max(bound_of(one), bound_of(other));
  if (bound - rounding > cost) {
    throw std::logic_error(
        fmt::format("one search found a plan of cost {}, but another a bound of {}", cost, bound));
  }
  if (one.status == Status::infeasible) return one;
  if (other.status == Status::infeasible) return other;
  if (cost_of(other) < cost_of(one)) one = std::move(other);
  one.lower_bound = std::min(bound, cost);
  if (has_plan(one.status)) one.status = bound >= cost ? Status::optimal : Status::feasible;
  return one;
}

Solution without_bound(Solution solution) {
  if (!has_plan(solution.status)) return nothing_found();
  solution.status = Status::feasible;
  solution.lower_bound = 0;
  return solution;
}

Solution only_bound(Cost lower_bound) {
  Solution solution = nothing_found();
  solution.lower_bound = lower_bound;
  return solution;
}

Cost cutoff_below(Cost cost, double gap) {
  return cost == kForbidden ? cost : cost - static_cast<Cost>(gap * static_cast<double>(cost));
}

Solution proved_infeasible(std::string reason) {
  return {.status = Status::infeasible, .strategies = {}, .reason = std::move(reason)};
}

}  // namespace shardwright
