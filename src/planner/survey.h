#pragma once

#include "cost/strategies/recipe.h"
#include "planner/trials.h"

namespace shardwright {

// What comes before the search of a model, and after it. It chooses the setup to search in earnest,
// and sets that search's plan beside what else is known. A resumed run comes to the same choice.
// All is collective.
class Survey {
 public:
  // Throws an InputError on all ranks.
  Survey(const PlannerInput& instance, const SearchSettings& settings, const Communicator& ranks,
         const TrialReport& report = {});

  const PricedModel& model() const { return *chosen_; }
  const Formulation& problem() const { return *problem_; }

  // The search's standing on the chosen setup, with what is known apart from it.
  Solution with_known(Solution standing) const;
  // Only rank 0's plan names the layouts.
  Plan plan_from(const Solution& of_search) const;

 private:
  Solution over_all_trials(Solution chosen) const;
  UniformPlan best_form_of(const Recipe& recipe, UniformPlan best) const;
  void add_comparisons(const Solution& chosen, ModelPlan& plan) const;

  const PlannerInput& instance_;
  SearchSettings settings_;
  Communicator ranks_;
  Trials trials_;  // None if there is nothing to survey.
  std::size_t chosen_trial_ = 0;
  std::unique_ptr<PricedModel> chosen_;
  std::unique_ptr<Formulation> problem_;
};

}  // namespace shardwright
