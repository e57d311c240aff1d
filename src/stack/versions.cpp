#include "stack/versions.h"

#include <array>
#include <cstdint>

namespace shardwright {

const CostModelRules& rules_of_version(int version) {
  // Indexed by version.
  static constexpr std::array<CostModelRules, kCostModelVersion + 1> kVersions{{
      {.pins_bind_producers = true},
      {.allows_slower_paths = true},
      {.fusion_keeps_tokens_splittable = true,
       .pins_only_restrict = true,
       .allows_slower_paths = true,
       .limits_overlap = true,
       .has_stacks = true,
       .counts_attended_pairs = true,
       .has_later_operator_rules = true,
       .most_operators_to_recompute = SIZE_MAX},
  }};
  return kVersions.at(version);
}

}  // namespace shardwright
