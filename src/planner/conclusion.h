#pragma once

#include "plan/plan.h"
#include "planner/configuration_space.h"
#include "planner/relaxation/chain_cache.h"

namespace shardwright {

struct ConclusionInput {
  const PlannerInput& input;
  const ConfigurationSpace& space;
  const PricedModel& model;  // That of the best node.
  ChainCache& chains;
  const SearchSettings& settings;
  const Communicator& ranks;
};

// Collective. The best node's plan, beside the baselines and the other configurations. If there is
// no plan, it says how much memory one would need. Only rank 0's plan names the layouts. The
// node may get a better plan meanwhile, and gives up its strategies.
Plan conclude(const ConclusionInput& from, Configurations& tree);

}  // namespace shardwright
