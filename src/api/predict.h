#pragma once

#include "partition/mpi/communicator.h"
#include "shardwright/shardwright.h"

namespace shardwright {

struct PredictRequest {
  // Its limits are for the search that shows what the best plan would gain. It has no checkpoint.
  SolveRequest solve;
  // Exactly one of these two is given.
  std::optional<std::string> recipe;
  std::optional<std::filesystem::path> launcher_file;
};

// Collective. The status is infeasible if the recipe does not fit.
Report predict_recipe(const PredictRequest& request, const Communicator& ranks);

}  // namespace shardwright
