#pragma once

#include "io/launchers/launcher_reader.h"
#include "io/launchers/script_flags.h"

namespace shardwright {

// Leaves out the sizes that the script does not make certain.
StatedShape read_megatron_shape(const ScriptFlags& flags);

}  // namespace shardwright
