#pragma once

#include "partition/regions/regions.h"
#include "problem/profile.h"

namespace shardwright {

// Collective. Presolves the memory constraints. `headroom` is what the terms may use at each time
// point. Memory that every plan uses is subtracted from both the terms and the headroom. Time
// points that cannot be the first to overflow are dropped, and strategies that overflow all by
// themselves are forbidden.
void tighten_memory(Regions& regions, Profile& headroom);

// True if the memory that every plan uses already exceeds the limit, so that nothing fits.
inline bool is_overdrawn(const Profile& headroom) {
  return std::ranges::any_of(headroom, [](Bytes room) { return room < 0; });
}

}  // namespace shardwright
