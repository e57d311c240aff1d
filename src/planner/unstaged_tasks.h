#pragma once

#include "planner/task_context.h"

namespace shardwright {

// Collective. Does the task of a node without stages.
void run_unstaged_task(PlannerNode& node, const TaskContext& context);

}  // namespace shardwright
