#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "cost/time/model_source.h"
#include "plan/priced_model.h"
#include "problem/tied_source.h"
#include "search/search.h"

namespace shardwright {

// The settings that the options ask for, without a deadline.
SearchSettings settings_from(const ProblemOptions& problem, const SearchOptions& search);

// How much work a formulation is worth. Its search stops at the first of these that it reaches.
struct Budget {
  std::int64_t rounds = 1;
  double gap = 0;
  Cost cutoff = kForbidden;  // A lower bound this high shows that the formulation is of no use.
};

// A model as a problem for the search: whole, restricted or relaxed, with its tied nodes merged.
// The model must outlive it.
class Formulation {
 public:
  explicit Formulation(const PricedModel& model);
  // `ties` replace the model's own.
  Formulation(const TimeModel& model, Variation variation, const Ties* ties = nullptr);
  Formulation(const Formulation&) = delete;
  Formulation& operator=(const Formulation&) = delete;

  const ProblemSource& source() const { return tied_ ? *tied_ : *untied_; }
  // An estimate for each rank. It is 0 under a cost model that has none. Not collective.
  double ram_needed_on(const Communicator& ranks) const;
  // Translates a solution of source() to one with a strategy of the model for each of its nodes.
  Solution in_model(Solution solution) const;
  // Collective. The budget replaces the gap and the rounds of `settings`. The result is in_model().
  SearchResult solve(const Budget& budget, SearchSettings settings,
                     const Communicator& ranks) const;

 private:
  void tie(const Ties& ties);

  std::optional<ModelSource> variation_;
  const ProblemSource* untied_;
  std::optional<TiedSource> tied_;
};

// About how much work a round of a search is: the nodes, and tenfold for each axis beyond two.
double size_of_problem(const TimeModel& model);

StrategyFilter every_strategy_of(const TimeModel& model);
// Where memory is free, recomputation can only cost time. This keeps it only if the options demand
// it.
StrategyFilter without_recomputation(const TimeModel& model);
// The strategies that the plans use, with and without recomputation, and every layout of the
// weights and of the tensors between layers. A search among these is quick.
StrategyFilter strategies_near(const TimeModel& model,
                               std::span<const std::vector<Strategy>> plans);

// No plan under any limit beats the optimum of this problem.
Variation without_memory_limit(const TimeModel& model, Objective objective = {});

}  // namespace shardwright
