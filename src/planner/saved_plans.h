#pragma once

#include <optional>

#include "planner/configuration_space.h"

// Plans that come from a checkpoint, where they are only numbers of strategies. All is collective.
namespace shardwright {

// Whether the strategies are the model's, fit in its memory, and cost what the solution says.
bool is_plan_of(const PricedModel& model, const Solution& solution, const Communicator& ranks);

// A checkpoint of format 1 holds the best plan and bound of one configuration. It does not say
// which, and numbers the strategies as the first release did. Returns that configuration with the
// plan in today's numbers, and with the bound if no plans have been added to its problem since.
// Returns nothing if there is no plan to tell the configuration by. Throws an InputError if no
// configuration has the plan.
std::optional<PlannerNode> migrate_first_format(const Solution& saved, const PlannerInput& input,
                                                const ConfigurationSpace& space,
                                                const Communicator& ranks);

}  // namespace shardwright
