#pragma once

#include "plan/plan.h"
#include "plan/priced_model.h"

namespace shardwright {

// Throws an InputError unless the plan's launch describes the plan: its model, its batch, and a
// recipe that its mesh, its pipeline and all its strategies follow. `model` has the plan's cuts.
void check_launch(const PricedModel& model, const ModelPlan& plan,
                  std::span<const Strategy> strategies);

}  // namespace shardwright
