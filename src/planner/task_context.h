#pragma once

#include "planner/planner_input.h"
#include "planner/planner_node.h"
#include "planner/recipes.h"
#include "planner/relaxation/cutting_planes.h"

// What the tasks with stages and those without have in common.
namespace shardwright {

struct TaskContext {
  const PlannerInput& input;
  const TimeModel& model;  // The node's, not cut.
  ChainCache& chains;
  const SearchSettings& settings;
  const Communicator& ranks;  // The group that does the task. All that follows is collective.

  bool is_out_of_time() const { return settings.deadline.has_passed(ranks); }
  bool has_ram_for(const Formulation& formulation) const {
    return formulation.ram_needed_on(ranks) <= input.ram.bytes_per_rank;
  }
};

// What cutting planes have found for the whole model as one stage.
struct WholeModelBound {
  Cost bound = 0;      // kForbidden if nothing fits.
  Prices prices = {};  // Those that gave the bound.
  Cost estimate = kForbidden;
};

// Adds relaxations until the bound reaches the cutoff or stops rising.
WholeModelBound bound_whole_model(CuttingPlanes& planes, const StageDemand& demand, Cost cutoff,
                                  const TaskContext& context);

// Solves the node's relaxations again.
CuttingPlanes restore_planes(const PlannerNode& node, const TaskContext& context);

// The relaxations leave some buffers out, so the mixture of their plans that just fits may not.
// This adds a plan at a higher price for memory, for a dive to draw on.
void add_thriftier_plan(CuttingPlanes& planes);

// Adds a recipe to the node's baselines, and to its plans if it fits. `model` has the recipe's
// cuts.
void add_baseline(const TimeModel& model, PricedRecipe priced, const Communicator& ranks,
                  PlannerNode& node);

}  // namespace shardwright
