#pragma once

#include "api/commands.h"

// What a plan that is free of any recipe would gain over one that follows a recipe. Both functions
// are collective, search for a short time, and return lines for the summary. `memo` has the input.
namespace shardwright {

// Searches all meshes and stages, within the request's limits.
std::string compare_with_free_plan(const Plan& plan, const ResolvedRequest& request,
                                   const SolverMemo& memo, const Communicator& ranks);

// Keeps the plan's stages and micro-batches, so as to take less time than the plan's own search.
std::string compare_launcher_with_free_plan(const Plan& plan, const ResolvedRequest& request,
                                            const SolverMemo& memo, const Communicator& ranks);

}  // namespace shardwright
