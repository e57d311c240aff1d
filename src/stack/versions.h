#pragma once

namespace shardwright {

// The version of the cost model that new plans and checkpoints are made with.
inline constexpr int kCostModelVersion = 2;

// What tells one version of the cost model from another. A released version never changes, so that
// its plans and checkpoints are priced alike by every later release.
struct CostModelRules {};

// `version` is from 1 to kCostModelVersion.
const CostModelRules& rules_of_version(int version);

}  // namespace shardwright
