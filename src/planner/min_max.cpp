#include "planner/min_max.h"

#include <numeric>

#include "plan/time/accountant.h"
#include "planner/real_cost.h"
#include "planner/relaxation/simplex.h"
#include "planner/solutions.h"

namespace shardwright {
namespace {

double value_of(const Objective& function, std::span<const Totals> parts) {
  return std::inner_product(parts.begin(), parts.end(), function.begin(), 0.0, std::plus{},
                            weighted_sum);
}

class MinMax {
 public:
  MinMax(const TimeModel& model, Variation variation, Solution best, const MinMaxBudget& budget,
         const SearchSettings& settings, const Communicator& ranks)
      : model_(model),
        variation_(std::move(variation)),
        best_(std::move(best)),
        budget_(budget.each),
        searches_left_(budget.searches),
        settings_(settings),
        ranks_(ranks) {}

  Solution run(const Solution& first) {
    note(first.strategies);
    if (has_plan(best_.status) && !best_.strategies.empty()) note(best_.strategies);
    move_weights();
    if (!variation_.filter) search_under_limits(strategies_near(model_, plans_), false);
    search_under_limits(variation_.filter, true);
    return std::move(best_);
  }

 private:
  Cost wanted() const {
    return std::min(budget_.cutoff, cutoff_below(cost_of(best_), budget_.gap));
  }

  bool takes_another_search() {
    return best_.lower_bound < wanted() && !settings_.deadline.has_passed(ranks_) &&
           searches_left_-- > 0;
  }

  // Returns false if the plan's largest function is known already.
  bool note(const std::vector<Strategy>& plan) {
    const Accountant accountant(model_, plan, ranks_);
    const std::vector<PartAccount>& accounts = accountant.accounts();
    plans_.push_back(plan);
    totals_.emplace_back();
    for (const PartAccount& account : accounts) totals_.back().push_back(account.totals);
    Objective largest = accountant.step_time(accounts).critical;
    if (largest.empty()) largest = {plain_weights(model_.deployment().schedule())};
    if (std::ranges::count(functions_, largest) > 0) return false;
    functions_.push_back(std::move(largest));
    return true;
  }

  // The mean of the known functions under which the cheapest known plan is dearest.
  struct Mean {
    Objective objective;
    Cost cost = 0;             // Of that plan. No mean of these functions gives a higher bound.
    std::size_t heaviest = 0;  // The function with the largest share in it.
  };

  Mean best_mean() const {
    const double unit = value_of(functions_.front(), totals_.front());
    LinearProgram program{std::vector<double>(functions_.size() + 1)};
    program.gains.back() = 1;
    for (const std::vector<Totals>& parts : totals_) {
      std::vector<double>& row = program.rows.emplace_back();
      for (const Objective& function : functions_) row.push_back(-value_of(function, parts) / unit);
      row.push_back(1);
      program.limits.push_back(0);
    }
    program.rows.emplace_back(functions_.size(), 1).push_back(0);
    program.limits.push_back(1);
    const std::vector<double> values = maximise(program).values;
    Objective mean(totals_.front().size());
    double left = 1;
    for (std::size_t i = 0; i < functions_.size(); ++i) {
      const double share = std::clamp(values[i], 0.0, left);
      left -= share;
      for (std::size_t part = 0; part < mean.size(); ++part)
        mean[part].add(functions_[i][part], share);
    }
    return {std::move(mean), cost_of_seconds(unit * values.back()),
            static_cast<std::size_t>(std::max_element(values.begin(), values.end() - 1) -
                                     values.begin())};
  }

  // Kelley's cutting planes.
  void move_weights() {
    constexpr int kMostMoves = 12;
    const double tolerance = std::max(budget_.gap / 4, 1e-4);
    for (int count = 0; count < kMostMoves; ++count) {
      Variation trial = variation_;
      const Mean mean = best_mean();
      const Cost most_bound = mean.cost;
      trial.objective = mean.objective;
      if (best_.lower_bound >= cutoff_below(most_bound, tolerance) || !takes_another_search())
        return;
      const Solution found = Formulation(model_, trial)
                                 .solve({budget_.rounds, tolerance, wanted()}, settings_, ranks_)
                                 .solution;
      best_ = with_finding(model_, std::move(best_), found, ranks_);
      if (!has_plan(found.status)) return;
      const bool has_new_function = note(found.strategies);
      if (!has_new_function && found.cost >= cutoff_below(most_bound, tolerance)) return;
    }
  }

  // Minimises one function, with the others limited to the target.
  Solution search_for(Cost target, std::size_t minimised, const StrategyFilter& filter) const {
    Variation limited{
        .objective = functions_[minimised], .filter = filter, .limits = {functions_, target}};
    limited.limits.objectives.erase(limited.limits.objectives.begin() +
                                    static_cast<std::ptrdiff_t>(minimised));
    return Formulation(model_, limited)
        .solve({budget_.rounds, budget_.gap / 4, target + 1}, settings_, ranks_)
        .solution;
  }

  // Looks for a plan within the target. A search that neither finds one nor rules it out is tried
  // once more, with another function to minimise.
  bool reach(Cost target, const StrategyFilter& filter, bool gives_bounds) {
    for (std::size_t in_vain = 0;
         in_vain < std::min<std::size_t>(functions_.size(), 2) && takes_another_search();) {
      const Solution found =
          search_for(target, (best_mean().heaviest + in_vain) % functions_.size(), filter);
      best_ = with_finding(model_, std::move(best_), without_bound(found), ranks_);
      if (gives_bounds)
        best_ = with_finding(model_, std::move(best_),
                             only_bound(std::min(bound_of(found), target + 1)), ranks_);
      const bool has_new_function = has_plan(found.status) && note(found.strategies);
      if (cost_of(best_) <= target) return true;
      if (bound_of(found) > target) return false;
      if (!has_new_function) ++in_vain;
    }
    return false;
  }

  // The targets take turns. One halves the range in which plans may still be found. The other asks
  // for any plan that is worth having, which ends the matter if there is none.
  void search_under_limits(const StrategyFilter& filter, bool gives_bounds) {
    Cost hopeless_below = best_.lower_bound;
    for (bool halves = true; hopeless_below < wanted(); halves = !halves) {
      const Cost target = halves ? std::midpoint(hopeless_below, wanted() - 1) : wanted() - 1;
      if (!reach(target, filter, gives_bounds)) hopeless_below = target + 1;
      hopeless_below = std::max(hopeless_below, best_.lower_bound);
    }
  }

  const TimeModel& model_;
  Variation variation_;
  Solution best_;
  Budget budget_;
  int searches_left_;
  const SearchSettings& settings_;
  const Communicator& ranks_;
  std::vector<Objective> functions_;  // Each is the largest for one of the plans.
  std::vector<std::vector<Strategy>> plans_;
  std::vector<std::vector<Totals>> totals_;  // By plan and part.
};

}  // namespace

std::int64_t rounds_to_settle(const TimeModel& model, const SearchSettings& settings) {
  constexpr double kWork = 40'000;
  const auto rounds =
      static_cast<std::int64_t>(std::clamp(kWork / size_of_problem(model), 100.0, 1000.0));
  return std::min(rounds, settings.rounds.value_or(rounds));
}

Solution narrow_gap(const TimeModel& model, Variation variation, const Solution& first,
                    Solution best, const MinMaxBudget& budget, const SearchSettings& settings,
                    const Communicator& ranks) {
  if (!has_plan(first.status)) return best;
  return MinMax(model, std::move(variation), std::move(best), budget, settings, ranks).run(first);
}

}  // namespace shardwright
