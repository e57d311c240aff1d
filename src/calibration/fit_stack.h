#pragma once

#include <string>

#include "calibration/measurement.h"
#include "calibration/repricer.h"

namespace shardwright {

struct MeasuredPlan {
  Repricer plan;
  Measurement measured;
  std::string sweep;  // Runs of one sweep are left out together. Empty for a run on its own.
};

struct FittedStack {
  Stack stack;  // With its cross-validated error, if any run was timed.
  // Each run as predicted by a stack that was fitted without its fold.
  Errors time_errors;
  Errors memory_errors;
  Errors base_time_errors;
  Errors base_memory_errors;
  std::size_t fold_count = 0;
  // With no sweep or only one, single runs are left out instead.
  bool leaves_out_sweeps = false;
};

// Moves these numbers of the base, within their ranges, as far as the runs call for. Needs two
// runs.
FittedStack fit_stack(const Stack& base, std::span<const StackNumber> numbers,
                      std::span<MeasuredPlan> runs);

}  // namespace shardwright
