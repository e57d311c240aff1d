#pragma once

#include <span>

#include "cost/step/kinds.h"

namespace shardwright {

// Sets `launch_count` for the kernels of one layer, or for a kernel outside the layers. The
// launches go to the kernels in proportion to their length. So a layer takes as long as the
// slower of host and device, and its time still adds up over its kernels.
void share_out_launches(std::span<NodeKind> kernels, std::int64_t micro_batches);

}  // namespace shardwright
