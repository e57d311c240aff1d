#pragma once

#include <optional>

#include "planner/formulation.h"

namespace shardwright {

// Collective. A person has to implement a plan, and that is easier if all layers are alike. Returns
// such a plan near `plan` that costs at most `most_cost`. Returns nothing if it finds none, or if
// the layers are alike already.
std::optional<Solution> with_like_layers(const TimeModel& model, const Objective& objective,
                                         const Solution& plan, Cost most_cost,
                                         SearchSettings settings, const Communicator& ranks);

}  // namespace shardwright
