#pragma once

#include <span>

#include "cost/time/time_model.h"
#include "mindspore/model/model.h"
#include "plan/figures.h"

// MindSpore's all-reduce fusion by depth, applied to a finished plan of either cost model. It
// changes neither the strategies nor their cost.
namespace shardwright::mindspore {

// Returns nothing unless the options choose an algorithm. `computations` has each operator's cost.
std::optional<Fusion> group_by_depth(const Model& model, std::span<const Strategy> strategies,
                                     std::span<const double> computations);

// Groups anew the gradients that `fusion` reduces. The options must choose an algorithm.
Fusion regroup_by_depth(const TimeModel& model, std::span<const Strategy> strategies,
                        const Fusion& fusion);

}  // namespace shardwright::mindspore
