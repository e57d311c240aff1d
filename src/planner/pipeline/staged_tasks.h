#pragma once

#include "planner/task_context.h"

namespace shardwright {

// Collective. Does the task of a node with stages. Such a node stands for all of the schedules and
// cuts that the options allow.
void run_staged_task(PlannerNode& node, const TaskContext& context);

}  // namespace shardwright
