#pragma once

#include <memory>

#include "cost/time/model_source.h"
#include "plan/priced_model.h"
#include "plan/time/breakdown.h"
#include "problem/tied_source.h"
#include "search/search.h"

namespace shardwright {

// Without a deadline.
SearchSettings settings_from(const ProblemOptions& problem, const SearchOptions& search);

// A model, or a variation of it, as a problem with its ties. The model must outlive it.
class Formulation {
 public:
  explicit Formulation(const PricedModel& model);
  // Under the time model: with another limit, or fewer strategies.
  Formulation(const TimeModel& model, Bytes memory_limit, StrategyFilter filter = {});
  Formulation(const Formulation&) = delete;
  Formulation& operator=(const Formulation&) = delete;

  const ProblemSource& source() const { return tied_ ? *tied_ : *untied_; }
  // With one of the model's own strategies for each of its nodes.
  Solution in_model(Solution solution) const;
  // Collective.
  Solution solve(const SearchSettings& settings, const Communicator& ranks) const {
    return in_model(search(source(), settings, ranks).solution);
  }

 private:
  void tie(const Ties& ties);

  std::optional<ModelSource> variation_;
  const ProblemSource* untied_;
  std::optional<TiedSource> tied_;
};

// Without a limit and without a choice of recomputing, which could then only cost time. No plan
// under any limit beats this problem's optimum.
std::unique_ptr<Formulation> relaxed(const TimeModel& model);

}  // namespace shardwright
