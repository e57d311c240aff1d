#pragma once

#include "partition/regions/regions.h"
#include "problem/profile.h"

namespace shardwright {

// Collective. Reduces memory to what a choice can change. `headroom` is what the terms may use at
// each step. What every plan uses is taken out of both; steps that cannot be the first to overflow
// are dropped; and strategies that overflow all by themselves are forbidden.
void tighten_memory(Regions& regions, Profile& headroom);

// Then nothing fits.
inline bool is_overdrawn(const Profile& headroom) {
  return std::ranges::any_of(headroom, [](Bytes room) { return room < 0; });
}

}  // namespace shardwright
