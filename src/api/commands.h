#pragma once

#include "api/request/instance.h"
#include "api/request/resolve.h"
#include "base/clock.h"
#include "io/plan/plan_file.h"
#include "planner/planner_node.h"
#include "shardwright/shardwright.h"

namespace shardwright {

// What one solve leaves for the next one of the same input, under a lower memory limit or on
// other devices.
struct SolverMemo {
  std::optional<Instance> instance;
  std::vector<PlannerNode> nodes;  // From the latest solve that found a plan.
  // These two replace the request's.
  std::optional<Bytes> memory_limit;
  std::optional<std::int64_t> devices;

  // The instance must be a model.
  PlannerInput model_input() const;
};

// A share of what is left of a time limit that began at `start`, and never quite nothing.
std::optional<double> share_of_time_left(std::optional<double> seconds, Clock::time_point start,
                                         double share);

// These two are collective.
Report run_solve(const SolveRequest& request, const Communicator& ranks);
// For a request without a checkpoint. Only rank 0's plan names the layouts.
Plan find_plan(const ResolvedRequest& request, const Communicator& ranks, SolverMemo& memo);

// The rest run on one rank.
Report run_inspect(InspectRequest request);
Report run_check(const std::filesystem::path& input_path, const std::filesystem::path& plan_path);
// Throws an InputError that names both files, unless all that the plan says is true.
void expect_true_plan(InputFile& input, const std::filesystem::path& input_path,
                      const PlanFile& file, const std::filesystem::path& plan_path);

}  // namespace shardwright
