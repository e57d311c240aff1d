#pragma once

#include <span>

#include "mindspore/model/model.h"
#include "plan/time/routing.h"

// All-reduce fusion for a finished plan. It changes neither the strategies nor their cost.
namespace shardwright {

// For the least exposure, unless the options choose one of MindSpore's algorithms. Nothing if no
// gradient is reduced.
std::optional<Fusion> group_gradients(const TimeModel& model, std::span<const Strategy> strategies,
                                      const Routing& routing);

// Nothing unless the options choose an algorithm. `computations` has one for each operator.
std::optional<Fusion> group_gradients(const mindspore::Model& model,
                                      std::span<const Strategy> strategies,
                                      std::span<const double> computations);

}  // namespace shardwright
