#pragma once

#include <string_view>

#include "schedule/schedule.h"

namespace shardwright {

// PyTorch's name for a schedule, or empty if it has no such schedule.
std::string_view torchtitan_name_of(ScheduleKind kind);

}  // namespace shardwright
