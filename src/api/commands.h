#pragma once

#include "api/request/instance.h"
#include "api/request/resolve.h"
#include "io/plan/plan_file.h"
#include "shardwright/shardwright.h"

namespace shardwright {

Report run_solve(const SolveRequest& request, const Communicator& ranks);
// For a request without a checkpoint. Only rank 0's plan names the layouts. The input is read
// into `instance`, unless an earlier call has done that.
Plan find_plan(const ResolvedRequest& request, const Communicator& ranks,
               std::optional<Instance>& instance);

// The rest run on one rank.
Report run_inspect(InspectRequest request);
Report run_check(const std::filesystem::path& input_path, const std::filesystem::path& plan_path);
// Throws an InputError that names both files, unless all that the plan says is true.
void expect_true_plan(InputFile& input, const std::filesystem::path& input_path,
                      const PlanFile& file, const std::filesystem::path& plan_path);

}  // namespace shardwright
