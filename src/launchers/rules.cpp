#include "launchers/rules.h"

#include <array>

#include "launchers/each_launcher.h"

namespace shardwright {

const LauncherRules& rules_of(Launcher launcher) {
  static const std::array kRules{megatron_rules(), torchtitan_rules(), deepspeed_rules(),
                                 maxtext_rules()};
  return kRules[static_cast<std::size_t>(launcher)];
}

}  // namespace shardwright
