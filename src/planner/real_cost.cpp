#include "planner/real_cost.h"

#include <cmath>

#include "plan/time/accountant.h"
#include "plan/time/choices.h"
#include "planner/solutions.h"

namespace shardwright {
namespace {

// The search rounds each node's and edge's cost down.
Cost term_count(const TimeModel& model) {
  return std::ssize(model.step().nodes) + std::ssize(model.step().edges);
}

}  // namespace

Cost cost_of_seconds(double seconds) {
  return static_cast<Cost>(std::clamp(seconds, 0.0, kLongestSeconds) / kSecondsPerCost);
}

// A plan's cost is never above what the tables of its own largest function give it, so that a
// search of those can prove it optimal.
Solution with_real_cost(const TimeModel& model, Solution solution, const Communicator& ranks) {
  if (!has_plan(solution.status)) return solution;
  const Cost plain_sum = rounded_cost_of(model, solution.strategies, ranks);
  if (plain_sum == kForbidden) return only_bound(solution.lower_bound);
  const Accountant accountant(model, solution.strategies, ranks);
  const StepTime time = accountant.step_time(accountant.accounts());
  solution.cost =
      time.critical.empty() && !model.deployment().pipeline.is_cut()
          ? add_costs(plain_sum, cost_of_seconds(accountant.slower_paths().extra_seconds))
          : std::max<Cost>(cost_of_seconds(time.seconds) - term_count(model) + 1, 0);
  solution.status = solution.cost > solution.lower_bound ? Status::feasible : Status::optimal;
  return solution;
}

Solution with_finding(const TimeModel& model, Solution known, Solution found,
                      const Communicator& ranks) {
  constexpr Cost kPrecision = 100'000'000'000;  // Of sums in floating point.
  Solution real = with_real_cost(model, std::move(found), ranks);
  const Cost rounding =
      2 * term_count(model) + std::min({cost_of(known), cost_of(real), kLargestCost}) / kPrecision;
  return combined(std::move(known), std::move(real), rounding);
}

bool is_gap_due_to_tables(const Solution& relaxed, const Solution& best, double gap) {
  return has_plan(relaxed.status) && has_plan(best.status) && !is_within(best, gap) &&
         best.cost - relaxed.cost > relaxed.cost - best.lower_bound;
}

}  // namespace shardwright
