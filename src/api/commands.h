#pragma once

#include "partition/communicator.h"
#include "shardwright/shardwright.h"

namespace shardwright {

Report run_solve(const SolveRequest& request, const Communicator& communicator);

// On one rank.
Report run_check(const std::filesystem::path& input_path, const std::filesystem::path& plan_path);

}  // namespace shardwright
