#pragma once

#include <vector>

#include "planner/model_cache.h"
#include "planner/planner_node.h"

namespace shardwright {

// When tasks must stop.
struct Interruption {
  Deadline deadline;
  // Each group finishes its first task even so. A chain of short runs then comes to an end.
  bool spares_first_task = false;
};

struct TaskOutcome {
  std::size_t index = 0;
  PlannerNode node;  // Its task is still pending if it was cut short.
};

// Collective. Deals the pending tasks to groups of ranks and runs them. All ranks get the outcome
// of every task that was begun.
std::vector<TaskOutcome> run_tasks(const std::vector<PlannerNode>& nodes, const PlannerInput& input,
                                   ModelCache& models, const SearchSettings& settings,
                                   const Interruption& interruption, const Communicator& ranks);

}  // namespace shardwright
