#pragma once

#include "launchers/rules.h"

namespace shardwright {

LauncherRules megatron_rules();
LauncherRules torchtitan_rules();
LauncherRules deepspeed_rules();
LauncherRules maxtext_rules();

}  // namespace shardwright
