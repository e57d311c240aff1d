#pragma once

#include "cost/time/time_model.h"
#include "planner/pipeline/layer_cuts.h"

namespace shardwright {

// Where the model's stack cuts a pipeline if it is told only the number of parts. The result has
// the first block of each part. There must be at least as many blocks as parts.
std::vector<std::uint32_t> usual_cuts(const TimeModel& model, const LayerCuts& layers,
                                      std::uint32_t part_count);

}  // namespace shardwright
