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

// These three are collective.
Report run_check(const std::filesystem::path& input_path, const std::filesystem::path& plan_path,
                 const Communicator& ranks);
Report run_solve(const SolveRequest& request, const Communicator& ranks);
// For a request without a checkpoint.
Plan find_plan(const ResolvedRequest& request, const Communicator& ranks, SolverMemo& memo);

// Collective. Runs a command on rank 0, and gives the others its status or its InputError.
inline Report on_first_rank(const Communicator& ranks, const std::function<Report()>& run) {
  Report report;
  ranks.fail_together([&] {
    if (ranks.rank() == 0) report = run();
  });
  report.status = ranks.all_gather(std::vector{report.status}).front();
  return report;
}

// The rest run on one rank.
Report run_inspect(InspectRequest request);
// Throws an InputError that names both files, unless all that the plan says is true.
void expect_true_plan(InputFile& input, const std::filesystem::path& input_path,
                      const PlanFile& file, const std::filesystem::path& plan_path);

}  // namespace shardwright
