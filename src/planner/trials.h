#pragma once

#include "planner/formulation.h"
#include "planner/planner_input.h"

namespace shardwright {

// What is known of one mesh with one number of micro-batches.
struct Trial {
  Deployment deployment;
  Solution best;                      // With the highest bound.
  Bytes least_peak = kNoMemoryLimit;  // Of any plan seen, even if that does not fit.
  bool is_settled = false;            // Its optimum without a limit fits.
  bool has_been_seen = false;         // Its multiples of micro-batches are then among the trials.
};

struct Trials {
  std::vector<Trial> all;
  std::vector<UniformPlan> baselines;  // The best of each name.
  Bytes least_state = 0;               // That a device must hold on any mesh.
};

using TrialReport = std::function<void(const std::string& setup, const Solution& standing)>;

// Under the time model. Each setup is bounded without a memory limit, and its usual recipes are
// priced. If there is a choice, those whose bounds leave hope are searched briefly. The least of
// all bounds holds for the numbers of micro-batches that were not tried, too.
//
// Unless the deadline passes, the result depends on the problem, the seed and epsilon alone.
// Collective. Throws an InputError on all ranks.
Trials try_setups(const PlannerInput& instance, const SearchSettings& settings,
                  const Communicator& ranks, const TrialReport& report);

Cost cost_of(const Solution& solution);
Cost bound_of(const Solution& solution);
// The cheaper plan and the higher bound, of two answers to one problem.
Solution combined(Solution one, const Solution& other);
// Of a plan from a narrower problem.
Solution without_bound(Solution solution);

}  // namespace shardwright
