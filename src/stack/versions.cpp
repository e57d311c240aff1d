#include "stack/versions.h"

#include <array>

namespace shardwright {

const CostModelRules& rules_of_version(int version) {
  static constexpr PresetAssumptions kFirstAssumptions{.node_latency_seconds = 2e-6,
                                                       .network_latency_seconds = 5e-6,
                                                       .launch_seconds = 5e-6,
                                                       .efficiency = 0.75,
                                                       .exposed_share = 0.25};
  // Indexed by version.
  static constexpr std::array<CostModelRules, kCostModelVersion + 1> kVersions{{
      {.presets = kFirstAssumptions, .pins_bind_producers = true},
      {.presets = kFirstAssumptions, .allows_slower_paths = true},
      {.presets = kFirstAssumptions,
       .fusion_keeps_tokens_splittable = true,
       .pins_only_restrict = true,
       .allows_slower_paths = true,
       .limits_overlap = true,
       .counts_attended_pairs = true},
  }};
  return kVersions.at(version);
}

}  // namespace shardwright
