#pragma once

#include <span>

#include "hardware/cluster.h"
#include "layout/resharding.h"

// The time of one collective or send. docs/hardware.md has the formulas. Each grows at most in
// proportion to the bytes, which the planner relies on.
namespace shardwright {

// A unit is what one level joins, such as one node or one rack.
struct CollectiveGroup {
  double members = 1;
  std::span<const double> units;  // For each level: how many of its units the members lie in.
};

// An all-reduce is a reduce-scatter and an all-gather.
inline double passes_of(Collective collective) {
  if (collective == Collective::local) return 0;
  return collective == Collective::all_reduce ? 2 : 1;
}

// `bytes` is the larger of one device's buffers before and after, as nccl-tests counts it.
double collective_seconds(Collective collective, double bytes, const CollectiveGroup& group,
                          const Cluster& cluster);

// No sequence of collectives gathers or reduce-scatters a buffer over the group in less time, and
// none all-reduces it in less than twice that.
double least_gather_seconds(double bytes, const CollectiveGroup& group, const Cluster& cluster);

// From one device to another, where `level` is the innermost that joins them.
double send_seconds(double bytes, std::size_t level, const Cluster& cluster);

}  // namespace shardwright
