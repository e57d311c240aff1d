#pragma once

#include <map>

#include "cost/time/step_time.h"
#include "planner/pipeline/cut_search.h"
#include "schedule/in_flight.h"

namespace shardwright {

// Looks for good cuts for one schedule. It takes each stage to run the best mixture of the
// relaxations' plans, so it needs no search of strategies. Its times are estimates, not bounds.
class CutChoice {
 public:
  // The arguments must outlive it.
  CutChoice(const Schedule& schedule, const CuttingPlanes& planes, const ChainFloors& floors);

  // Cuts that give the stages about equal work.
  Cuts balanced_cuts() const;
  CutEstimate estimate(Cuts cuts) const;
  // A local search on the simulated schedule, from the balanced cuts.
  CutEstimate best_cuts() const;

 private:
  const Mixture& mixture_of(const Cuts& cuts, std::uint32_t stage) const;
  Mixture find_mixture(const Cuts& cuts, std::uint32_t stage) const;
  std::vector<double> seconds_by_stage(const Cuts& cuts) const;
  std::uint32_t end_of(const Cuts& cuts, std::uint32_t part) const;
  std::optional<Cuts> better_balanced(const Cuts& cuts) const;

  Schedule schedule_;
  const CuttingPlanes& planes_;
  const ChainFloors& floors_;
  StageDemand demand_;
  std::vector<std::vector<Moment>> moments_;  // By stage.
  Lazy<StepTimer> timer_;
  mutable std::map<std::vector<std::uint32_t>, Mixture> mixtures_;
};

}  // namespace shardwright
