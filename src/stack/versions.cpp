#include "stack/versions.h"

#include <array>

namespace shardwright {

const CostModelRules& rules_of_version(int version) {
  static constexpr std::array<CostModelRules, kCostModelVersion> kVersions{{{}, {}}};
  return kVersions.at(version - 1);
}

}  // namespace shardwright
